# A tethered camera or a phone that saves into a folder. Paths are relative to this file.
model: weevil-synthetic
# server: 127.0.0.1:8001   # leave out to scan in-process
store: results
sources:
  - name: bench
    folder: incoming       # such as incoming/Namulonge 2027/rep1/NASPOT A.jpg
