"""GRACE's compressors and memories in NumPy, written from their definitions and not from tb's."""

import numpy as np


def room(x, ratio):
    return max(1, int(ratio * x.size))


def sign(x):
    return np.where(x >= 0, 1.0, -1.0)


def keep_largest(x, k):
    kept = np.zeros_like(x)
    places = np.argsort(-np.abs(x), kind="stable")[:k]
    kept[places] = x[places]
    return kept


def topk(x, ratio):
    return keep_largest(x, room(x, ratio))


def threshold(x, bound, capacity):
    return keep_largest(np.where(np.abs(x) > bound, x, 0), capacity)


def dgc(x, ratio, random):
    k, sizes = room(x, ratio), np.abs(x)
    sample = np.sort(random.choice(sizes, max(1, x.size // 100)))
    bound = sample[-max(1, k // 100)]
    for _ in range(20):
        count = np.sum(sizes > bound)
        bound *= 1.25 if count > 1.25 * k else 0.9 if count < 0.8 * k else 1
    return threshold(x, bound if np.any(sizes > bound) else 0.8 * bound, int(1.25 * k))


def efsignsgd(x):
    return np.abs(x).mean() * sign(x)


def onebit(x):
    means = [x[part].mean() if part.any() else 0 for part in (x < 0, x >= 0)]
    return np.where(x < 0, *means)


def _eight_bit_table():
    table = [1.5e-6]
    for e in range(6):
        for low, high in (0.1, 0.45), (0.45, 1):
            edges = np.linspace(low, high, 2**e + 1)
            table += list((edges[1:] + edges[:-1]) / 2 * 10.0 ** (e - 5))
    return np.array([*table, 0.99570298])


def eight_bit(x):
    table, scale = _eight_bit_table(), np.abs(x).max()
    j = np.searchsorted(table, np.abs(x) / (scale or 1), side="right") - 1
    return np.sign(x) * scale * np.where(j > 0, table[j], 0)


# Those that round at random give each element's two outcomes, and the chance of the second.


def _between_steps(x, step):
    steps = np.abs(x) / (step or 1)
    whole = np.floor(steps)
    return np.sign(x) * whole * step, np.sign(x) * (whole + 1) * step, steps - whole


def qsgd(x, levels):
    return _between_steps(x, np.linalg.norm(x) / levels)


def terngrad(x):
    y = np.clip(x, -2.5 * x.std(), 2.5 * x.std())
    return _between_steps(y, np.abs(y).max())


def natural(x):
    mantissa, exponent = np.frexp(np.abs(x))

    def outcome(e):
        return np.where(e < -108, 0, np.sign(x) * 2.0 ** np.minimum(e, 18))

    return outcome(exponent - 1), outcome(exponent), np.maximum(2 * mantissa - 1, 0)


class Exchange:
    """One parameter's. Each call takes the ranks' gradients as rows, and gives their mean."""

    def __init__(self, compress, memory):
        self.compress, self.memory = compress, memory
        self.residual = self.velocity = 0

    def __call__(self, gradients):
        if self.memory == "dgc":
            gradients = self.velocity = 0.9 * self.velocity + gradients
        x = self.residual + gradients
        sent = np.array([self.compress(row) for row in x])
        if self.memory == "residual":
            self.residual = x - sent
        if self.memory == "dgc":
            self.residual, self.velocity = x * (sent == 0), self.velocity * (sent == 0)
        return sent.mean(0)


class EfSignSgd:
    RATE = 0.1

    def __init__(self):
        self.exchange = Exchange(efsignsgd, "residual")

    def __call__(self, gradients):
        return self.exchange(self.RATE * gradients) / self.RATE


class Vote:
    def __init__(self, momentum):
        self.momentum, self.average = momentum, 0

    def __call__(self, gradients):
        self.average = self.momentum * self.average + (1 - self.momentum) * gradients
        return sign(sign(self.average).sum(0))


def fp16(gradients):
    total = np.zeros(gradients.shape[1], np.float16)
    for row in gradients:
        total += row.astype(np.float16)
    return total.astype(float) / len(gradients)


class PowerSgd:
    def __init__(self, shape, q):
        self.shape, self.q, self.residual = shape, q, 0

    def __call__(self, gradients):
        if len(self.shape) < 2:
            return gradients.mean(0)
        x = self.residual + gradients
        m = x.reshape(len(x), self.shape[0], -1)
        p = np.linalg.qr((m @ np.linalg.qr(self.q).Q).mean(0)).Q
        self.q = (m.transpose(0, 2, 1) @ p).mean(0)
        shared = (p @ self.q.T).ravel()
        self.residual = x - shared
        return shared
