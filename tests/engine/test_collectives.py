import numpy as np
import pytest
from mpi4py import MPI

from hpclp import InputError
from hpclp.mpi import collectives
from hpclp.mpi.communicator import ranks_of
from support import WORLD

# The ranks of a machine are numbered consecutively, which those of the world need not be.
RANK = ranks_of().rank


@pytest.fixture(params=[2**30, 24], ids=["whole", "in-pieces"])
def ranks(request, monkeypatch):
    monkeypatch.setattr(collectives, "LARGEST_MESSAGE", request.param)
    return ranks_of()


def items_of(rank):
    return np.arange(2 * 7 * rank).reshape(-1, 2) + 1000 * rank


def test_joining_keeps_the_rank_order(ranks):
    everything = np.concatenate([items_of(rank) for rank in range(WORLD.size)])
    np.testing.assert_array_equal(ranks.concatenate(items_of(RANK)), everything)
    np.testing.assert_array_equal(WORLD.bcast(ranks.gather(items_of(RANK))), everything)
    np.testing.assert_array_equal(ranks.concatenate(ranks.scatter(everything if ranks.is_root else None)), everything)


def test_exchange_delivers_ragged_runs(ranks):
    def run(sender, receiver):
        return np.full(5 * ((sender + 2 * receiver) % 3), 10 * sender + receiver)

    outgoing = [run(RANK, rank) for rank in range(WORLD.size)]
    expected = [run(rank, RANK) for rank in range(WORLD.size)]
    arrived, counts = ranks.exchange(np.concatenate(outgoing), np.array(list(map(len, outgoing))))
    assert arrived.tolist() == np.concatenate(expected).tolist()
    assert counts.tolist() == list(map(len, expected))


def test_reductions(ranks):
    values = np.arange(20) * (RANK + 1)
    assert ranks.sum(values).tolist() == (np.arange(20) * sum(range(WORLD.size + 1))).tolist()
    assert ranks.max(2**40 + RANK) == 2**40 + WORLD.size - 1
    assert WORLD.bcast(ranks.sum_at(0, values.copy())).tolist() == ranks.sum(values).tolist()


def test_order_statistics_span_all_64_bits(ranks):
    own = np.sort(np.random.default_rng(RANK).integers(0, 2**64, 30 * (RANK != 1), np.uint64))
    everything = np.sort(np.concatenate(WORLD.allgather(own)))
    for k in (1, 17, len(everything)):
        assert ranks.kth_smallest(own, k) == everything[k - 1]


def test_one_ranks_error_is_raised_on_all(ranks):
    with pytest.raises(InputError, match="the last rank"), ranks.agreed():
        if WORLD.size - 1 == RANK:
            raise InputError("the last rank failed")


def test_our_communicator_is_freed_with_the_callers():
    comm = MPI.COMM_WORLD.Dup()
    ranks = ranks_of(comm)
    assert ranks.sum(1) == comm.size
    comm.Free()
    assert ranks.comm == MPI.COMM_NULL
