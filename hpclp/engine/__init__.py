"""The four supersteps of the scoring.

1. `rounds`: owners send the degrees and labels of boundary vertices (phase `labels`).
2. `rounds`: owners send neighbour lists, once per rank and round (phase `lists`).
3. `walk`, `pruned_walk` and `intersect`: each rank follows x–z–y from its own x and sums per y (phase `walk`).
4. `top`, `per_vertex` and `rank_counts`: scores are reduced as they appear, and rank 0 gathers (phase `reduce`).
"""
