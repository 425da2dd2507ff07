"""What users' copies of released lessons reach for by an old name. Nothing else may use these.

They also use, under their present names: dtypes.promote, operands.read, launch.cpu.compiler,
layout's broadcast_shape, result_layout, memory_order and merge, and among the pictures
randomness.rates and ptx.cupy_ptx.
"""

from th2aten_cuda.arrays import layout

vars(layout).update(Walk=layout.LoopNest, walk=layout.loop_nest)

# For `show_source`: a file and a name in it, and what has taken their place.
MOVED = {
    ("lib/th2aten/loops/pointwise.py", "apart"): (
        "lib/th2aten/loops/pointwise.py",
        "copy_if_overlapping",
    ),
}
