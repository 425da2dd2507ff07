GUARDED = "if (i < rows * cols) y[i] = x[i] + bias[i % cols];"

WRONG = {
    "strided_offset": [
        ("offset + ", "", "slice with steps.*offset is left out"),
        ("row_stride + col * col_stride", "col_stride + col * row_stride", "strides are swapped"),
        ("i / cols, col = i % cols", "i / rows, col = i % rows", "split by rows"),
        (" * col_stride", "", "col_stride is not used"),
        ("row * row_stride", "row * cols", "should move row_stride"),
        ("i / cols", "i // cols", "did not compile"),
        ("col * col_stride", "col * max(col_stride, 1)", r"expanded column.*elements\.$"),
        ("col = i % cols", "col = threadIdx.x % cols", r"elements\.$"),
    ],
    "broadcast_row": [
        (GUARDED, "float v = x[i];\n" + GUARDED.replace("x[i]", "v"), r"out-of-b.*read x\[15\]"),
        ("bias[i % cols]", "bias[i]", r"out-of-bounds.*read bias\[5\]"),
        ("i % cols", "i / cols", "indexed by the row"),
        ("i % cols", "i % rows", "wraps after rows"),
        ("i % cols", "threadIdx.x % cols", "place in its block"),
        ("i < rows * cols", "i < cols", r"No thread wrote y\[5\] \(row 1, column 0\)"),
        ("y[i] = x[i]", "y[i] += x[i]", r"y\[0\].* is nan.*depends on what y held"),
    ],
}

ALSO_RIGHT = {
    "strided_offset": [
        ("col = i % cols", "col = i - row * cols"),
        ("storage[offset + row", "(storage + offset)[(long long)row"),
    ],
    "broadcast_row": [
        ("i % cols", "i - i / cols * cols"),
        (GUARDED, "float b = bias[i % cols]; if (i / cols < rows) y[i] = b + x[i];"),
    ],
}
