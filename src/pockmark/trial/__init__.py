"""From a store's photos to a trial's plots, ranking and exports."""
