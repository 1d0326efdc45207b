#!/usr/bin/env bash
# Retrains leaf-spot into runs/leaf-spot. POCKMARK_DATA holds coffee-leaves; see docs/training.md.
set -euo pipefail

pockmark train "${POCKMARK_DATA:?}/coffee-leaves" --assay lesions --out runs/leaf-spot \
  --organ-size 340 --minutes 55 --segmenter-minutes 14 \
  --credit "Real photos of single coffee leaves on white, with rust, miner, phoma and Cercospora
lesions, all taken as one class. They are from BRACOL, labelled and published by Esgario, Krohling
and Ventura (Federal University of Espirito Santo, 2020), github.com/esgario/lara2018, MIT licence.
The segmenter also saw those leaves laid on rendered benches. The recipe is build/leaf-spot.sh."
