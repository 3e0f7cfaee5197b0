"""A separator's Euler update for streams, as machine code for one rule and one number of channels."""

from analogbss.codegen.laws import Law, Operands
from analogbss.codegen.system import advance, copy
from analogbss.jit.functions import minimum, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE, Number


@generated
def track(kernel: Kernel, law: Law) -> Number:
    """out = levels · y, for the network's inputs (samples − mean) @ basis. Returns how many samples went well.

    `mean` and `weights` are updated in place. The mean is that of the `seen` samples so far, or of the last
    `memory`; with no memory it stays fixed. The gain is cut on a sample where its law's measure times the gain
    passes `largest`.
    """
    samples, mean, basis, weights, constants, levels, out = (kernel.array_argument() for _ in range(7))
    count, seen = kernel.argument(), kernel.argument()
    memory, gain, largest = (kernel.argument(DOUBLE) for _ in range(3))
    n, state, slopes = law.channels, kernel.array(law.size), kernel.array(law.size)
    centre, done = kernel.variable(mean.load(0, n)), kernel.variable(0)
    centred, x, y = (kernel.array(n) for _ in range(3))
    copy(kernel, weights, state, law.size)
    with kernel.loop() as loop:
        loop.leave_if((k := done.value) >= count)
        share = where(memory > 0.0, 1.0 / minimum((seen + k + 1).to(DOUBLE), memory), 0.0)
        sample = samples.load(k * n, n)
        centre.value += share * (sample - centre.value)
        centred.store(0, sample - centre.value, n)
        mixed = kernel.variable(0.0, DOUBLE, n)
        for i in kernel.each(0, n):
            mixed.value += centred[i] * basis.load(i * n, n)
        x.store(0, mixed.value, n)
        size = law.write(kernel, Operands(0, x, state, constants, 1.0, y, slopes))
        out.store(k * n, levels.load(0, n) * y.load(0, n), n)
        step = kernel.variable(gain)
        with kernel.when(gain * size > largest, rarely=True):
            step.value = largest / size
        loop.leave_if(advance(kernel, state, step.value, slopes, law.size))
        done.value = k + 1
    mean.store(0, centre.value, n)
    copy(kernel, state, weights, law.size)
    return done.value
