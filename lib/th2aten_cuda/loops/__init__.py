"""From a functor and layouts to a Launch: which loop of kernels/loops/ runs, on which grid."""
