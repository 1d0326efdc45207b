"""The eaten share of a leaf, from a photo to a ranking."""

import csv
import io

import cv2
import numpy as np
import pytest

from pockmark import Scanner
from pockmark.inputs.bundle import load_bundle
from pockmark.render.leaf import photograph_leaf
from support import need, saved, succeed

EATEN = "leaf-eaten"
HOLES = [(700, 420, 60), (1250, 610, 45)]
EDGE_BITE = [(1000, 205, 130)]


def bitten(bites):
    """A leaf with round bites, and the share of it that they took."""
    scene = photograph_leaf(1, spots=0)
    whole = scene.organs[0].paint(scene.rgb.shape[1::-1])
    gone = np.zeros_like(whole)
    for x, y, radius in bites:
        cv2.circle(gone, (x, y), radius, 1, cv2.FILLED)
    rgb = np.where(gone[..., None], scene.rgb[5, 5], scene.rgb)
    return rgb, 100 * (gone & whole).sum() / whole.sum()


@pytest.fixture(scope="module")
def eaten():
    return Scanner(EATEN)


@pytest.mark.parametrize("bites", [[], HOLES, HOLES + EDGE_BITE])
def test_holes_and_bites_at_the_edge_are_measured(eaten, bites):
    rgb, true_pct = bitten(bites)
    result = eaten.scan(saved(rgb))
    assert result["eaten_pct"] == pytest.approx(true_pct, abs=0.8 if bites else 0.1)
    assert result["counts"] == {"eaten": len(bites)}
    assert result["severity_pct"] is None


def test_each_leaf_of_a_sheet_has_its_own_share_through_triton_too(eaten):
    need("pytriton")
    from pockmark.server.launch import serving

    (first, true_pct), (second, _) = bitten(HOLES), bitten([])
    sheet = saved(np.vstack([first, second]))
    result = eaten.scan(sheet)
    assert [o["eaten_pct"] for o in result["organs"]] == pytest.approx([true_pct, 0], abs=0.4)
    assert result["eaten_pct"] == pytest.approx(true_pct / 2, abs=0.3)
    with serving([load_bundle(EATEN)], port=0) as server:
        assert Scanner(EATEN, server=server.address).scan(sheet) == result


def test_a_trial_is_exported_and_ranked_by_it(tmp_path):
    need("scipy", "matplotlib")
    rows = ["plot,genotype,replication"]
    for plot, (genotype, bites) in enumerate(2 * [("tough", HOLES[1:]), ("tasty", HOLES)], 1):
        (tmp_path / f"p{plot}.jpg").write_bytes(saved(bitten(bites)[0], quality=90 + plot))
        rows.append(f"p{plot},{genotype},{(plot + 1) // 2}")
    (sheet := tmp_path / "samples.csv").write_text("\n".join(rows))
    succeed("scan", tmp_path, "--model", EATEN, "--store", store := tmp_path / "store")
    exported = succeed("export", store, "--format", "csv", "--samples", sheet).stdout
    shares = [float(row["eaten_pct"]) for row in csv.DictReader(io.StringIO(exported))]
    assert shares == pytest.approx(2 * [bitten(HOLES[1:])[1], bitten(HOLES)[1]], abs=0.4)
    succeed("rank", store, "--samples", sheet, "--out", tmp_path / "ranked")
    ranking = (tmp_path / "ranked/ranking.csv").read_text("utf-8-sig").splitlines()
    assert [row["genotype"] for row in csv.DictReader(ranking)] == ["tough", "tasty"]
