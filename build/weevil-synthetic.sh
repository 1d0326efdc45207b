#!/usr/bin/env bash
# Retrains weevil-synthetic into runs/weevil-synthetic, from photos that it renders first.
set -euo pipefail

# Trays and empty benches teach only the segmenter, so they are small.
while read -r kind count seed megapixels distance; do
  folder=runs/roots/$kind$seed
  [ -f "$folder/truth.csv" ] || pockmark render "$folder" --kind "$kind" --count "$count" \
    --seed "$seed" --megapixels "$megapixels" --distance "$distance"
done <<SETS
sections 120 101 4 1
sections 400 102 1.5 1
sections 60 103 3 2
whole 300 104 2 1
tray 900 105 0.8 1
empty 80 106 0.5 1
empty 500 107 0.5 1
tray 300 108 0.8 1
whole 700 109 2.5 1
sections 170 110 2.5 1
whole 450 111 2.5 1
SETS

pockmark train runs/roots/* --assay holes --out runs/root-segmenter \
  --organ-size 560 --minutes 46 --segmenter-minutes 44

pockmark train runs/roots/{sections110,whole111} --assay holes --out runs/weevil-synthetic \
  --from runs/root-segmenter --segmenter-minutes 0 --network yolo12n-narrow \
  --organ-size 560 --minutes 55 --credit "Roots and tubers drawn by pockmark render, with and without marker lines. It has seen no
real photo. The segmenter learned from 4,581 photos, among which are those scored below.
The recipe is build/weevil-synthetic.sh."
