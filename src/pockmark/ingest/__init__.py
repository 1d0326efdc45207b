"""The daemon: sources put photos into a spool, and a sender moves them on to a store."""
