"""The pieces of a job as the chunks of a Dask array."""

import uuid
from typing import Any

import dask
import dask.array
import numpy as np
from dask.array.overlap import overlap

from unblur.core import threads
from unblur.core.checks import float_type
from unblur.core.progress import silent
from unblur.tasks.job import Address, Job, Outputs, Piece
from unblur.tasks.source import Source


def run_lazily(job: Job, source: Source, threads_a_tile: int) -> Outputs:
    """A graph with one task for each piece. A task can be run again, with the same outcome."""
    rows, columns = job.cuts
    chunks = (
        *((1,) * size for size in source.stack),
        tuple(group.stop - group.start for group in job.groups(source)),
        rows.lengths,
        columns.lengths,
    )
    depth = {
        len(chunks) - 2 + axis: cuts.halo if len(cuts.lengths) > 1 else 0
        for axis, cuts in enumerate(job.cuts)
    }

    def with_halos(planes: Any) -> Any:
        tiles = dask.array.asanyarray(planes[..., rows.span, columns.span]).rechunk(chunks)
        return overlap(tiles, depth, "none", allow_rechunk=False)

    dtype = float_type(source.planes.dtype)
    pieces = dask.array.map_blocks(
        _restore,
        with_halos(source.planes),
        None if source.missing is None else with_halos(source.missing),
        dask.delayed(job, name=f"unblur-job-{uuid.uuid4().hex}", traverse=False),
        threads_a_tile,
        chunks=(1,) * len(chunks),
        meta=np.empty((0,) * len(chunks), object),
        token="unblur",
    )
    layers = pieces.map_blocks(
        _layers,
        new_axis=0,
        chunks=((job.layers,), *chunks),
        meta=np.empty((0,) * (len(chunks) + 1), dtype),
    )
    converged = pieces.map_blocks(_converged, meta=np.empty((0,) * len(chunks), bool)).all()
    return job.outputs(source.layout.picture(layers), converged, job.bands)


def _restore(stored: Any, missing: Any, job: Job, budget: int, block_id: Address = ()) -> Any:
    """A block that holds one `Piece`."""
    plane = (0,) * (stored.ndim - 3)
    block = np.empty((1,) * stored.ndim, object)
    with threads.limited(budget):
        block[(0,) * stored.ndim] = job.restore(
            block_id, stored[plane], None if missing is None else missing[plane], silent
        )
    return block


def _layers(block: Any) -> Any:
    piece: Piece = block.item()
    return np.expand_dims(piece.layers, tuple(range(1, block.ndim - 2)))


def _converged(block: Any) -> Any:
    return np.full(block.shape, block.item().converged)
