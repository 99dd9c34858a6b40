"""The course's exercises. Their starters are in the lessons."""

from kraise_lab.course.exercises import basics, patterns, synchronisation, tensors

LESSONS = {
    1: (basics.scale, basics.accumulate, basics.invert),
    2: (basics.count_above, basics.keep_positive),
    3: (basics.reverse_blocks, basics.smooth, basics.histogram),
    4: (synchronisation.block_max, synchronisation.odd_block_sum),
    5: (synchronisation.relative, synchronisation.ranks),
    6: (synchronisation.warp_sums, synchronisation.count_even),
    7: (synchronisation.partial_sums, synchronisation.mean),
    8: (patterns.half_sums, patterns.repeatable_sum),
    9: (patterns.scan, patterns.matmul),
    10: (patterns.halve, patterns.transpose),
    11: (tensors.ragged_sums,),
    12: (tensors.growth,),
    13: (tensors.sum_of_squares,),
}
