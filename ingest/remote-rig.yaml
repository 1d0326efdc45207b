# A rig away from the site. Its photos and results go to the central store through the gateway.
model: weevil-synthetic
server: https://pockmark.example:8443   # leave out to scan here, which sends each photo only once
store: https://pockmark.example:8443
spool: spool
token_file: token.txt                   # from `pockmark site token NAME`
ca: ca.pem                              # the site's
sources:
  - name: bench
    folder: incoming
