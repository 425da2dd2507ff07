FITS = "len(other_shape) <= len(shape) and all(other in (1, size) for size, other in pairs)"
KINDS = "kinds.index(other_kind) <= kinds.index(kind)"
RESULT = "return -alpha * grad, total"

WRONG = {
    "dispatch_order": [
        (" - excluded", "", "Autocast is excluded"),
        (' and table[key] == "kernel"', "", "fall through"),
        ("set().union(*tensors)", "tensors[0]", "second of three"),
        ("set().union(*tensors)", "(tensors[0] | tensors[-1])", "second of three"),
        ("break", "pass", r"gave \['Autograd', 'CUDA', 'CPU'\]"),
        ("in order", "in table", "kernels that run are"),
        ("return ran", "return set(ran)", "must return a list"),
    ],
    "inplace_rules": [
        ("len(other_shape) <= len(shape) and ", "", "refuses"),
        ("other in (1, size)", "other == size or 1 in (size, other)", "refuses"),
        ("other in (1, size)", "other <= size", "refuses"),
        ("other in (1, size)", "other == size", "accepts"),
        ("reversed(shape), reversed(other_shape)", "shape, other_shape", "sub_"),
        (KINDS, "other_kind == kind", "accepts"),
        (KINDS, '(kind != "int" or other_kind == "int")', "complex.*refuses"),
    ],
    "rsub_backward": [
        ("-alpha", "alpha", "minus sign"),
        ("-alpha * grad", "-grad", "lacks alpha"),
        ("size == 1", "False", "shape"),
        (", keepdim=True", "", "shape"),
        ("total.sum(0)", "total.mean(0)", "should be"),
        (RESULT, "return total, -alpha * grad", "should be"),
        (RESULT, "total = total.clone()\n    return grad.mul_(-alpha), total", "grad"),
    ],
    "squared_error": [("NAME, Meta, m)", "NAME, CUDA, m)", "no kernel for the key Meta")],
}

ALSO_RIGHT = {
    "dispatch_order": [
        ("key in active", "key not in excluded and any(key in keys for keys in tensors)"),
        ("return ran", "return tuple(ran)"),
        ('== "kernel"', '!= "fallthrough"'),
    ],
    "inplace_rules": [
        (FITS, "len(other_shape) <= len(shape) and np.all([o in (1, s) for s, o in pairs])"),
        (KINDS, '(kind in (other_kind, "complex") or other_kind == "int")'),
    ],
    "rsub_backward": [
        (RESULT, "return [grad * -alpha, grad.sum_to_size(other_shape)]"),
        ("-alpha * grad", "torch.rsub(grad, 0, alpha=alpha)"),
    ],
}
