#!/usr/bin/env bash
# Retrains canopy-synthetic into runs/canopy-synthetic, from photos that it renders first.
set -euo pipefail

while read -r count seed megapixels; do
  folder=runs/canopies/canopy$seed
  [ -f "$folder/truth.csv" ] || pockmark render "$folder" --kind canopy --count "$count" \
    --seed "$seed" --megapixels "$megapixels"
done <<SETS
500 201 0.3
200 202 0.1
SETS

pockmark train runs/canopies/* --assay canopy --out runs/canopy-synthetic \
  --network yolo12n-trimmed --organ-size 400 --minutes 20 \
  --credit "Soybean canopies drawn by pockmark render. It has seen no real photo. The recipe is
build/canopy-synthetic.sh."
