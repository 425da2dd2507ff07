"""Wrong and right products, norms, convolutions, attention and losses, for `check(shapes=...)`.

Each is (candidate, reference, options), as in check_ops.py.
"""

import math

import torch
import torch.nn.functional as F
from check_ops import in_memory_order, naive_variance, running, wide, with_backward

PRODUCT = {"shapes": ["M K", "K N"]}
BATCHED = {"shapes": ["... M K", "... K N"]}
NORM = {"shapes": ["... C", "C"]}
AFFINE = {"shapes": ["... C", "C", "C"]}
CONV1D = {"shapes": ["N C L", "O C R"]}
CONV2D = {"shapes": ["N C H W", "O C 3 3"]}
ATTENTION = {"shapes": ["B H S D", "B H T D", "B H T D"]}
CAUSAL = {"shapes": ["B H S D"] * 3, "dims": {"D": [16, 64, 80]}}
LOSS = {"shapes": ["N C", "N"], "inputs": [None, lambda N, C: torch.randint(C, (N,))]}


def product(a, b, tile=32, rounded=lambda x: x):
    """A tile of K at a time."""
    total = a.new_zeros(*a.shape[:-1], b.shape[-1])
    tile *= 1 + a.shape[-1] // 4096
    for left, right in zip(a.split(tile, -1), b.split(tile, -2), strict=True):
        total = rounded(total + left @ right)
    return total


def product_in_order(a, b):
    """One thread for each element, as the first kernel of any book has it."""
    terms = a[:, :, None] * b
    return running(terms, 1)[:, -1] if a.shape[1] else terms.sum(1)


def cut(k):
    """A product that stops after k(K) terms."""
    return lambda a, b: a[:, : k(len(b))] @ b[: k(len(b))]


def zero_beyond(op, *corner):
    def capped(*inputs):
        y = op(*inputs)
        y[corner] = 0
        return y

    return capped


def rows_of_n(a, b):
    """a[row * N + k], where K is meant."""
    at = torch.arange(len(a))[:, None] * b.shape[1] + torch.arange(len(b))
    return a.flatten()[at % max(a.numel(), 1)] @ b


def torch_rms_norm(x, w):
    return F.rms_norm(x, w.shape, w, 1e-5)


def rms_norm(x, w, mean=lambda squares: squares.mean(-1, keepdim=True), eps=1e-5):
    return x * w / (mean(x * x) + eps).sqrt()


def rms_norm_backward(grad, x, w, rows=lambda terms: terms):
    kind = torch.promote_types(x.dtype, torch.float32)
    grad, unit, weight = (each.to(kind) for each in (grad, x, w))
    scale = ((unit * unit).mean(-1, keepdim=True) + 1e-5).rsqrt()
    unit = unit * scale
    grad_x = scale * (grad * weight - unit * (grad * weight * unit).mean(-1, keepdim=True))
    terms = rows((grad * unit).reshape(math.prod(x.shape[:-1]), len(w)))
    return grad_x.to(x.dtype), (running(terms, 0)[-1] if len(terms) else terms.sum(0)).to(w.dtype)


def norm_with(backward):
    return with_backward(wide(rms_norm), backward)


def torch_layer_norm(x, w, b):
    return F.layer_norm(x, w.shape, w, b)


def layer_norm(x, w, b, variance=lambda x, mean: ((x - mean) ** 2).mean(-1, keepdim=True)):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / (variance(x, mean) + 1e-5).sqrt() * w + b


def conv1d(x, w):
    return torch.einsum("nclr,ocr->nol", x.unfold(2, w.shape[2], 1), w)


def torch_conv2d(x, w):
    """In float64, since cuDNN would round float32 to TF32."""
    return F.conv2d(x.double(), w.double(), padding=1).to(x.dtype)


def torch_conv1d(x, w):
    return F.conv1d(x.double(), w.double()).to(x.dtype)


def conv2d(x, w, mode="constant"):
    windows = F.pad(x, (1, 1, 1, 1), mode).unfold(2, 3, 1).unfold(3, 3, 1)
    return torch.einsum("nchwrs,ocrs->nohw", windows, w)


def no_halo(x, w):
    """Each tile of 32 columns is padded with zeros, and not with its neighbours."""
    return torch.cat([conv2d(tile, w) for tile in x.split(32, 3)], 3)


def plain_attention(q, k, v, diagonal=None, scale=None):
    scores = q @ k.mT * (scale or max(q.shape[-1], 1) ** -0.5)
    if diagonal is not None:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(diagonal)
        scores = scores.masked_fill(future, -math.inf)
    return scores.softmax(-1) @ v


def causal(q, k, v):
    return plain_attention(q, k, v, diagonal=1)


def flash(q, k, v, rescales=True, pads=False):
    """A tile of keys at a time, with a running maximum and total."""
    if not k.shape[-2]:
        return plain_attention(q, k, v)
    tile = 64 * (1 + k.shape[-2] // 4096)
    if pads:
        k, v = (F.pad(x, (0, 0, 0, -x.shape[-2] % tile)) for x in (k, v))
    top, total, y = q.new_tensor(torch.finfo(q.dtype).min), 0, 0
    for keys, values in zip(k.split(tile, -2), v.split(tile, -2), strict=True):
        scores = q @ keys.mT / math.sqrt(q.shape[-1] or 1)
        new = torch.maximum(top, scores.amax(-1, keepdim=True)).detach()
        weights, fade = (scores - new).exp(), (top - new).exp() if rescales else 1
        top, total = new, total * fade + weights.sum(-1, keepdim=True)
        y = y * fade + weights @ values
    return y / total


def loss(x, labels, shift=True):
    logits = x.to(torch.promote_types(x.dtype, torch.float32))
    logits = logits - logits.amax(1, keepdim=True).detach() if shift else logits
    picked = logits.gather(1, labels[:, None])[:, 0]
    return (logits.exp().sum(1).log() - picked).to(x.dtype)


def torch_loss(x, labels):
    return F.cross_entropy(x, labels, reduction="none")


# By the case that must catch them.
WRONG = {
    "contiguous": {
        "product with the rows of a as long as b's": (rows_of_n, torch.mm, PRODUCT),
        "convolution that flips its filter": (
            lambda x, w: conv1d(x, w.flip(2)),
            torch_conv1d,
            CONV1D,
        ),
        "convolution that repeats its border": (
            lambda x, w: conv2d(x, w, "replicate"),
            torch_conv2d,
            CONV2D,
        ),
        "attention scaled by the number of keys": (
            lambda q, k, v: plain_attention(q, k, v, scale=k.shape[2] ** -0.5),
            F.scaled_dot_product_attention,
            ATTENTION,
        ),
        "attention that sees one step ahead": (
            lambda q, k, v: plain_attention(q, k, v, diagonal=2),
            causal,
            CAUSAL,
        ),
    },
    "awkward sizes": {
        "product that drops a last, partial tile": (
            cut(lambda k: k // 64 * 64 or k),
            torch.mm,
            PRODUCT,
        ),
        "product that drops the last of many terms, in bfloat16": (
            cut(lambda k: k - (k > 1024)),
            torch.mm,
            PRODUCT | {"dtypes": "bfloat16"},
        ),
        "product of one block of columns": (
            zero_beyond(torch.mm, slice(None), slice(1024, None)),
            torch.mm,
            PRODUCT,
        ),
        "product that loses the inner tiles": (
            zero_beyond(torch.mm, slice(128, None), slice(128, None)),
            torch.mm,
            PRODUCT,
        ),
        "norm of one warp's columns": (
            lambda x, w: rms_norm(x, w, lambda s: s[..., :32].mean(-1, keepdim=True)),
            torch_rms_norm,
            NORM,
        ),
        "norm that loses rows past a block, at one width": (
            zero_beyond(rms_norm, slice(1024, None)),
            torch_rms_norm,
            NORM | {"dims": {"C": 768}},
        ),
        "convolution with no halo": (no_halo, torch_conv2d, CONV2D),
        "convolution of a block of taps": (
            lambda x, w: conv1d(x, zero_beyond(torch.clone, ..., slice(1024, None))(w)),
            torch_conv1d,
            CONV1D,
        ),
        "attention that does not rescale": (
            lambda q, k, v: flash(q, k, v, rescales=False),
            plain_attention,
            ATTENTION,
        ),
        "attention to the padding": (
            lambda q, k, v: flash(q, k, v, pads=k.shape[2] > 64),
            plain_attention,
            ATTENTION,
        ),
        "attention for heads of a power of 2": (
            lambda q, k, v: causal(q, k, v) * (q.shape[3].bit_count() == 1),
            causal,
            CAUSAL,
        ),
        "loss with labels in a byte": (lambda x, y: loss(x, y % 256), torch_loss, LOSS),
    },
    "many dimensions": {
        "norm along dimension 1": (
            lambda x, w: rms_norm(x, w, lambda s: s.mean(min(s.ndim - 1, 1), keepdim=True)),
            torch_rms_norm,
            NORM,
        ),
    },
    "zeros": {
        "norm with no epsilon": (lambda x, w: rms_norm(x, w, eps=0), torch_rms_norm, NORM),
    },
    "large magnitudes": {
        "norm that squares in float16": (rms_norm, torch_rms_norm, NORM | {"dtypes": "float16"}),
        "layer norm by E[x²] - E[x]²": (
            lambda x, w, b: layer_norm(x, w, b, naive_variance),
            torch_layer_norm,
            AFFINE,
        ),
        "loss with no max": (
            lambda x, y: loss(x, y, shift=False),
            torch_loss,
            LOSS,
        ),
    },
    "transposed": {
        "product that takes b for contiguous": (
            lambda a, b: a @ in_memory_order(b),
            torch.mm,
            PRODUCT,
        ),
        "norm that takes x for contiguous": (
            lambda x, w: rms_norm(in_memory_order(x), w),
            torch_rms_norm,
            NORM,
        ),
    },
    "permuted": {
        "convolution that ignores channels last": (
            lambda x, w: conv2d(x if x.stride(1) > 1 else in_memory_order(x), w),
            torch_conv2d,
            CONV2D,
        ),
        "attention whose values' heads must be outermost": (
            lambda q, k, v: plain_attention(q, k, in_memory_order(v) if v.stride(3) == 1 else v),
            plain_attention,
            ATTENTION,
        ),
    },
    "sliced": {
        "norm with a contiguous weight": (
            lambda x, w: rms_norm(x, in_memory_order(w)),
            torch_rms_norm,
            NORM,
        ),
        "loss with contiguous labels": (
            lambda x, y: loss(x, in_memory_order(y).clamp(0, x.shape[1] - 1)),
            torch_loss,
            LOSS,
        ),
    },
    "accumulation": {
        "product with a total in float16": (
            wide(lambda a, b: product(a, b, 4, lambda x: x.half().float())),
            torch.mm,
            PRODUCT | {"dtypes": "float16"},
        ),
    },
    "large": {
        "norm of 65,535 rows": (zero_beyond(rms_norm, slice(65535, None)), torch_rms_norm, NORM),
    },
    "backward": {
        "norm with no gradient for its weight": (
            norm_with(lambda *xs: (rms_norm_backward(*xs)[0], None)),
            torch_rms_norm,
            NORM,
        ),
        "norm whose weight hears of 256 rows": (
            norm_with(lambda *xs: rms_norm_backward(*xs, lambda terms: terms[:256])),
            torch_rms_norm,
            NORM,
        ),
        "norm that takes its scale for a constant": (
            lambda x, w: rms_norm(x, w, lambda s: s.mean(-1, keepdim=True).detach()),
            torch_rms_norm,
            NORM,
        ),
        "attention with no gradient for its keys": (
            lambda q, k, v: plain_attention(q, k.detach(), v),
            plain_attention,
            ATTENTION,
        ),
    },
    "backward, layouts": {
        "product whose backward takes b for contiguous": (
            with_backward(torch.mm, lambda g, a, b: (g @ in_memory_order(b).T, a.T @ g)),
            torch.mm,
            PRODUCT,
        ),
    },
}

RIGHT = {
    "product by tiles": (wide(product), wide(torch.mm), PRODUCT),
    "product in order": (
        with_backward(
            wide(product_in_order),
            lambda g, a, b: (wide(product_in_order)(g, b.T), wide(product_in_order)(a.T, g)),
        ),
        wide(torch.mm),
        PRODUCT,
    ),
    "batched product": (wide(product), wide(torch.matmul), BATCHED),
    "RMS norm": (norm_with(rms_norm_backward), torch_rms_norm, NORM),
    "RMS norm of 768": (norm_with(rms_norm_backward), torch_rms_norm, NORM | {"dims": {"C": 768}}),
    "layer norm": (wide(layer_norm), wide(torch_layer_norm), AFFINE),
    "convolution": (wide(conv1d), torch_conv1d, CONV1D),
    "convolution of images": (wide(conv2d), torch_conv2d, CONV2D),
    "attention by tiles": (wide(flash), wide(plain_attention), ATTENTION),
    "causal attention": (
        wide(causal),
        wide(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True)),
        CAUSAL | {"skip": ["NaN", "infinities"]},  # a masked one counts in some ways and not others
    ),
    "cross entropy": (loss, torch_loss, LOSS),
    "gated unit": (
        wide(lambda x: x[..., : x.shape[-1] // 2] * x[..., x.shape[-1] // 2 :].sigmoid()),
        F.glu,
        {"shapes": ["... 2*C"]},
    ),
}
