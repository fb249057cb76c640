import numpy as np
import pytest
from mpi4py import MPI

import hpclp
from hpclp import InputError
from hpclp.graph import pairs
from hpclp.mpi import collectives
from hpclp.mpi import node as node_module
from hpclp.mpi.communicator import ranks_of
from hpclp.mpi.node import ARENA_BYTES_PER_RANK
from support import WORLD, assert_same_table, table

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


@pytest.fixture(params=[1, 2, None], ids="nodes of {}".format)
def in_nodes(request):
    ranks = ranks_of()
    ranks.form_nodes(request.param)
    return ranks


def test_a_node_holds_one_copy_of_a_table(in_nodes):
    joined, node = in_nodes.concatenate_shared(items_of(RANK)), in_nodes.node
    np.testing.assert_array_equal(joined, np.concatenate([items_of(rank) for rank in range(WORLD.size)]))
    marks = node.table(node.size, lambda _: np.zeros(1, int))
    marks[node.rank] = RANK + 1
    node.barrier()
    assert marks.tolist() == node.collect(RANK + 1)


def test_each_node_gets_every_item_once(in_nodes):
    dealt = in_nodes.node.concatenate(in_nodes.once_per_node(items_of(RANK)))
    np.testing.assert_array_equal(dealt, in_nodes.concatenate(items_of(RANK)))


def test_shared_memory_is_reused_only_once_every_rank_has_dropped_it(in_nodes):
    node, length = in_nodes.node, ARENA_BYTES_PER_RANK // 16
    held = node.table(length, lambda span: np.arange(span.start, span.stop))[5:]
    if node.rank != node.size - 1:
        held = None
    for size in (length, 3, 3 * node.size * length):  # the last does not fit the arena
        assert (node.table(size, lambda span: np.full(span.stop - span.start, -1)) == -1).all()
    assert held is None or (held == np.arange(5, length)).all()


def test_ranks_that_cannot_share_memory_keep_their_own_copies(monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    expected = hpclp.predict("karate", index="ra-cc", per_vertex=2, comm=MPI.COMM_SELF).table
    if WORLD.rank == WORLD.size - 1:
        monkeypatch.setattr(node_module.mmap, "mmap", refuse)
    comm = WORLD.Dup()
    result = hpclp.predict("karate", index="ra-cc", per_vertex=2, comm=comm, node_size=WORLD.size)
    shared_with_last = WORLD.bcast(ranks_of(comm).node.size, WORLD.size - 1)
    comm.Free()
    assert shared_with_last == 1
    assert_same_table(table(result), expected)
    assert any(WORLD.allgather("keeps a copy" in caplog.text)) == (WORLD.size > 1)


def test_a_long_list_of_pairs_comes_back_in_order(ranks, monkeypatch):
    monkeypatch.setattr(pairs, "_HELD_BYTES", 200)
    file, expected = pairs.PairFile(ranks), []
    for turn in range(4):
        share = items_of((RANK + turn) % 3) + turn
        file.append(share)
        expected += ranks.concatenate(share).tolist()
    for most in (5, 1000):
        blocks = [ranks.concatenate(block) for block in file.blocks(most)]
        assert np.concatenate(blocks).tolist() == expected
        assert max(map(len, blocks)) <= most
