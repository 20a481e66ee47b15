"""TenSEAL on a convolution and two dense layers. It reads an image, its scores and the weights."""

import tenseal

from protocol import Run, largest_error, read_operand, serve, timed

# TenSEAL's own tutorial has this ring and as many primes. Its 218 bits are 4 past our table.
DEGREE = 8192
WIDTHS = [30, 26, 26, 26, 26, 26, 26, 28]
SCALE = 2.0**26
IMAGE_SIDE = 28
KERNEL_SIDE = 7
STRIDE = 3


def main() -> None:
    print(f"TenSEAL {tenseal.__version__}")
    image = read_operand().reshape(IMAGE_SIDE, IMAGE_SIDE).tolist()
    want = read_operand()[0]
    kernels = read_operand().reshape(-1, KERNEL_SIDE, KERNEL_SIDE).tolist()
    biases = read_operand().flatten().tolist()
    layers = [(read_operand().tolist(), read_operand()[0].tolist()) for _ in range(2)]

    scheme = tenseal.SCHEME_TYPE.CKKS
    context = tenseal.context(scheme, DEGREE, coeff_mod_bit_sizes=WIDTHS, n_threads=1)
    context.global_scale = SCALE
    context.generate_galois_keys()
    keys = len(context.serialize(save_secret_key=False))

    def evaluate(request: tenseal.CKKSVector, windows: int) -> tenseal.CKKSVector:
        pairs = zip(kernels, biases, strict=True)
        channels = [request.conv2d_im2col(kernel, windows) + bias for kernel, bias in pairs]
        value = tenseal.CKKSVector.pack_vectors(channels)
        for weights, bias in layers:
            value = value.square_().mm(weights) + bias
        return value

    def run(_: str) -> Run:
        request, windows = tenseal.im2col_encoding(context, image, KERNEL_SIDE, KERNEL_SIDE, STRIDE)
        reply, seconds = timed(lambda: evaluate(request, windows))
        traffic = len(request.serialize()) + len(reply.serialize())
        error = largest_error(reply.decrypt(), want)
        return Run(seconds, error, keys, traffic, ring=(DEGREE, sum(WIDTHS)))

    serve(run)


main()
