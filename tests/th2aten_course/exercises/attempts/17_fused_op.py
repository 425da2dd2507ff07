LOOP = "for (int col = threadIdx.x; col < cols; col += blockDim.x)"
ADD = "partial[blockIdx.x * cols + col] += terms[row * cols + col];"

WRONG = {
    "norm_backward": [
        (" - u * (h * u).mean(1, keepdim=True)", "", "taken for a constant"),
        (" + eps", "", "eps is left out"),
        ("(grad_y * u).sum(0)", "(grad_y * u).mean(0)", "should be"),
        ("(grad_y * u).sum(0)", "(grad_y * x).sum(0)", "should be"),
        ("(grad_y * u).sum(0)", "grad_y * u", "shape"),
    ],
    "weight_gradient": [
        (LOOP, "if (int col = threadIdx.x; col < cols)", "cols = 70.*should be"),
        (ADD, "atomicAdd(&partial[blockIdx.x * cols + col], terms[row * cols + col]);", "atomic"),
    ],
}

ALSO_RIGHT = {
    "norm_backward": [("u * (h * u).mean", "x * r * r * (h * x).mean")],
    "weight_gradient": [("blockIdx.x * cols", "row % gridDim.x * cols")],
}
