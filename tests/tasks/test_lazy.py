"""Dask arrays and Zarr stores."""

import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster, futures_of
from library_scenes import ELL, blurred

import unblur


@pytest.mark.parametrize("region", [None, np.s_[100:290, 10:400]])
@pytest.mark.parametrize("lazy_mask", [False, True])
def test_a_lazy_result_equals_the_one_in_memory(reblur, region, lazy_mask):
    rng = np.random.default_rng(0)
    image, mask = rng.random((300, 2, 420, 4), np.float32), rng.random((300, 420)) < 0.01
    options = {"stack_axis": 1, "channel_axis": -1, "tile": 128, "region": region, "rng": 5}
    options |= {"method": "gibbs", "uncertainty": True, "samples": 2}
    lazy = unblur.deblur(
        da.from_array(image, (170, 2, 250, 3)),
        ELL,
        mask=da.from_array(mask, 200) if lazy_mask else mask,
        **options,
    )
    assert not reblur
    assert lazy._repr_png_() is None
    computed = dask.compute(lazy.image, lazy.std, lazy.samples, lazy.converged)
    pieces = len(reblur)
    here = unblur.deblur(image, ELL, mask=mask, **options)
    assert len(reblur) == 2 * pieces
    assert lazy.noise == here.noise
    assert lazy.image.dtype == here.image.dtype
    for got, expected in zip(computed, (here.image, here.std, here.samples, True), strict=True):
        assert np.array_equal(got, expected)


def test_a_mosaic_beyond_the_limit_is_sampled_not_read(reblur):
    mosaic = da.random.default_rng(0).random((40_000, 40_000), chunks=800)
    result = unblur.denoise(mosaic)
    assert result.image.shape == mosaic.shape
    corner = np.s_[-50:, :50]
    np.testing.assert_allclose(result.image[corner], mosaic[corner], atol=1e-6)
    assert len(reblur) == 1


def test_a_zarr_store_is_taken_as_array_store_or_path(reblur, tmp_path):
    image = np.random.default_rng(0).integers(0, 4000, (40, 50), np.uint16)
    path = tmp_path / "in.zarr"
    stored = zarr.create_array(path, data=image, chunks=(16, 16))
    for source in (stored, stored.store, path, str(path)):
        result = unblur.deblur(source, ELL)
        assert isinstance(result.image, da.Array)
        assert np.array_equal(result.image.compute(), unblur.deblur(image, ELL).image)


def test_a_result_of_many_tiles_can_be_written_to_zarr(reblur, tmp_path):
    image = np.random.default_rng(0).random((700, 900))
    unblur.denoise(da.from_array(image), tile=150).image.to_zarr(tmp_path / "out.zarr")
    np.testing.assert_allclose(zarr.open(tmp_path / "out.zarr"), image, atol=1e-6)


def test_a_group_or_a_missing_store_is_named(tmp_path):
    zarr.create_group(tmp_path / "group.zarr").create_array("level0", data=np.eye(4))
    with pytest.raises(ValueError, match="level0"):
        unblur.denoise(tmp_path / "group.zarr")
    with pytest.raises(ValueError, match="cannot open"):
        unblur.denoise(tmp_path / "absent.zarr")


def test_a_cluster_gives_the_one_process_result_though_a_worker_is_killed():
    observed = blurred(ELL, (48, 1400))[0]
    expected = unblur.deblur(observed, ELL, tile=128, threads=1).image
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        image = unblur.deblur(da.from_array(observed, 128), ELL, tile=128).image.persist()
        tiles = futures_of(image)
        while not (done := [tile for tile in tiles if tile.done()]):
            time.sleep(0.002)
        holder = client.who_has(done[:1])[done[0].key][0]
        os.kill(pids[holder], signal.SIGKILL)
        survivor = image.compute()
        assert holder not in client.scheduler_info()["workers"]
    np.testing.assert_allclose(survivor, expected, atol=1e-6)
