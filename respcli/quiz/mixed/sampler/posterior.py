"""The model's posterior, in coordinates that make it nearly standard normal.

A position is the variance parameters, then one coordinate for each coefficient. Given the
variances, the coordinates are mapped through the normal approximation, in this order:

1. the groups with few levels, jointly, with everything else integrated out;
2. the fixed coefficients, given those;
3. each level of the other groups, from the smallest group up, given all that came before.

An effect is as centred as its data warrant at every value of its SD, so no funnel forms. The
density is the NumPyro model's at the mapped values, times the map's Jacobian, and so is exact.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag, solve_triangular
from numpyro.distributions.transforms import CorrCholeskyTransform
from numpyro.infer.util import log_density

from respcli.quiz.mixed.design import Block, Shape
from respcli.quiz.mixed.layout import Data
from respcli.quiz.mixed.model import Draw, mixed_model, times
from respcli.quiz.mixed.sampler.geometry import Geometry, Levels
from respcli.sampling.arrays import UNCHECKED

#: In SDs from the centre.
_STRAIGHT_FROM = 6.0


class Mapped(NamedTuple):
    """One copy's posterior: its rows, and the approximation around its centre."""

    geometry: Geometry
    data: Data
    centre: Any

    def extent(self) -> tuple[int, int]:
        """Return the number of normal coordinates, and the size of a step's largest array."""
        return len(self.centre), max(self.data.outcome.size, self.geometry.tail_response.size)

    def departure(self, shape: Shape, parameters: jax.Array, normal: jax.Array) -> tuple[Any, Any]:
        """Return minus the log posterior, less the standard normal part.

        With it come the variance parameters without the signs that change nothing, then the draw.
        """
        geometry, data, centre = self
        given = VarianceSites(shape, geometry.noise, parameters)
        gain = geometry.residual_variance / given.sites.get("residual_sd", 1.0) ** 2
        # Split once: the gradient of a slice is padding, for which XLA writes slow loops.
        starts = sorted(block.start for block in shape.blocks if not block.few)
        pieces, log_slope = jnp.split(normal, starts) if starts else [normal], 0.0
        squares = sum(piece @ piece for piece in pieces)
        if starts and geometry.skewness is not None:
            pieces[-1], log_slope = _skewed(pieces[-1], geometry.skewness[starts[-1] :])
        sites, log_jacobian = _coefficients(shape, geometry, centre, given.roots, gain, *pieces)
        return given.departure(mixed_model, data, sites, log_jacobian + log_slope + squares / 2)

    def completed(self, shape: Shape, draws: Draw, rng: np.random.Generator) -> np.ndarray:
        """Return the draws of all coefficients."""
        return draws.coefficients.astype(np.float32)


class VarianceSites:
    """The model's SDs and correlations at given parameters, and each group's Cholesky factor.

    An SD is |noise × sinh(parameter)|, which is linear where the data cannot tell it from 0
    and logarithmic above. Its logarithm would have a long tail on one side and a wall on the
    other. The paper's prior vanishes at 0, so there the logarithm serves.

    Of two nearly equal groups the data fix only the joint variance, which puts their SDs on a
    thin arc. Their parameters are the arc's angle and log radius.
    """

    def __init__(self, shape: Shape, noises: tuple[Any, ...], parameters: jax.Array) -> None:
        self._shape = shape
        self.sites: dict[str, jax.Array] = {}
        self.log_jacobian: Any = 0.0
        sizes = [block.terms * (block.terms + 1) // 2 for block in shape.blocks]
        *parts, last = jnp.split(parameters, np.cumsum(sizes)) if sizes else [parameters]
        for outer, inner in shape.twins:
            angle, log_radius = parts[outer], parts[inner]
            sine, cosine = jnp.abs(jnp.sin(angle)), jnp.abs(jnp.cos(angle))
            self.sites[f"sd {outer}"] = jnp.exp(log_radius) * sine
            self.sites[f"sd {inner}"] = jnp.exp(log_radius) * cosine
            self.log_jacobian += 2 * log_radius[0]
            parts[outer] = jnp.arctan2(sine, cosine)
        self.roots = []
        for number, (block, noise) in enumerate(zip(shape.blocks, noises, strict=True)):
            own, correlations = jnp.split(parts[number], [block.terms])
            if shape.paper:
                self._set(f"sd {number}", jnp.exp(own), own)
            elif f"sd {number}" not in self.sites:
                rising, falling = jnp.exp(jnp.abs(own)) / 2, jnp.exp(-jnp.abs(own)) / 2
                self._set(f"sd {number}", noise * (rising - falling), jnp.log(rising + falling))
                parts[number] = jnp.concatenate([jnp.abs(own), correlations])
            root = self.sites[f"sd {number}"][:, None]
            if block.terms > 1:
                transform = CorrCholeskyTransform()
                factor = transform(correlations)
                log_slope = transform.log_abs_det_jacobian(correlations, factor)
                self._set(f"correlation {number}", factor, log_slope)
                root = root * factor
            self.roots.append(root)
        if shape.family == "time":
            self._set("residual_sd", jnp.exp(last[0]), last)
        self.folded = jnp.concatenate([*parts, last])

    def departure(self, model: Any, data: Any, sites: Any, log_factor: Any) -> tuple[Any, Any]:
        """Evaluate a model at these variances and at ``sites``, and add ``log_factor`` to it."""
        log_joint, trace = log_density(model, (self._shape, data), {}, sites | self.sites)
        derived = jnp.concatenate([self.folded, trace["draw"]["value"]])
        return -(log_joint + log_factor + self.log_jacobian), derived

    def _set(self, name: str, value: jax.Array, log_slope: Any) -> None:
        self.sites[name] = value
        self.log_jacobian += jnp.sum(log_slope)


def _skewed(normal: jax.Array, skewness: Any) -> tuple[jax.Array, Any]:
    """Map z to about z + skewness × (z² - 1) / 6 (Cornish and Fisher), with the log Jacobian.

    The parabola straightens out in the tails, so that the map always rises.
    """
    weight = jnp.clip(skewness / 6, -0.4 / _STRAIGHT_FROM, 0.4 / _STRAIGHT_FROM)
    root = jnp.sqrt(1 + (normal / _STRAIGHT_FROM) ** 2)
    skewed = normal + weight * (2 * _STRAIGHT_FROM**2 * (root - 1) - 1)
    return skewed, jnp.sum(jnp.log(1 + 2 * weight * normal / root))


def _coefficients(
    shape: Shape,
    geometry: Geometry,
    centre: jax.Array,
    roots: list[jax.Array],
    gain: Any,
    normal: jax.Array,
    *tail: jax.Array,
) -> tuple[dict[str, jax.Array], jax.Array]:
    """Map the head's normal coordinates, and each other group's, to the model's sites.

    Also return the log Jacobian. ``gain`` is how much more informative the data are than at
    the approximation's residual variance.
    """
    fixed, head = len(geometry.fixed_root), len(geometry.tail_response)
    placed = sorted(zip(shape.blocks, range(len(roots)), strict=True))
    constant, *slopes = geometry.fixed_variance
    variance = sum((s * root[0, 0] ** 2 for s, root in zip(slopes, roots, strict=True)), constant)
    shift = geometry.fixed_root @ (jnp.sqrt(variance) * normal[:fixed])
    sites, log_jacobian = {}, jnp.sum(jnp.log(variance)) / 2
    information: Any
    if few := [(block, number) for block, number in placed if block.few]:
        root = block_diag(*(jnp.kron(roots[number], np.eye(b.slots)) for b, number in few))
        information, precision = geometry.few
        pull = gain * (precision @ centre[fixed:head])
        standard, log_slope = joint(root, gain * information, pull, normal[fixed:head])
        moved, log_jacobian = root @ standard - centre[fixed:head], log_jacobian + log_slope
        shift = jnp.concatenate([shift - geometry.fixed_response @ moved, moved])
        for block, number in few:
            sites[f"standard {number}"] = part(standard, block, fixed)
    sites["fixed"] = centre[:fixed] + shift[:fixed]

    expected = centre[head:] - shift.astype(jnp.float32) @ geometry.tail_response
    surprise = jnp.zeros(0)
    many = [number for block, number in placed if not block.few]
    levels = dict(zip(many, geometry.many, strict=True))
    twins = {outer: (n, p) for (outer, n), p in zip(shape.twins, geometry.parents, strict=True)}
    for number, own_normal in zip(many, tail, strict=True):
        block = shape.blocks[number]
        mean = part(expected, block, head)
        if number in twins:
            # What a level's data say about it depends strongly on its twin's present SD.
            twin, parent = twins[number]
            inner = shape.blocks[twin]
            at_zero = jnp.pad(jnp.append(surprise, -mean), (0, inner.start - block.span.stop))
            pull = _pull(levels[twin], part(expected, inner, head), at_zero)
            own = levels[twin].information[0]
            passed = jnp.vstack([own, pull]) / (1 + roots[twin] ** 2 * gain * own)
            summed = jnp.zeros((2, block.slots)).at[:, parent].add(passed, **UNCHECKED)
            information, pull = summed[None, :1], summed[1:]
        else:
            information, pull = levels[number].information, _pull(levels[number], mean, surprise)
        standard, log_slope = _by_level(
            roots[number], gain * information, gain * pull, own_normal.reshape(block.terms, -1)
        )
        sites[f"standard {number}"], log_jacobian = standard, log_jacobian + log_slope
        surprise = jnp.append(surprise, times(roots[number], standard) - mean)
    return sites, log_jacobian


def part(vector: jax.Array, block: Block, start: int) -> jax.Array:
    """Return a group's terms by levels, out of the coefficients from ``start`` on."""
    return vector[block.start - start : block.span.stop - start].reshape(block.terms, -1)


def _pull(levels: Levels, mean: jax.Array, surprise: jax.Array) -> jax.Array:
    """Return the data's pull on a group's effects, given how far earlier ones were off theirs."""
    pull = jnp.sum(levels.precision * mean, axis=1).ravel()
    if len(surprise):
        linked = surprise.at[levels.earlier].get(**UNCHECKED)
        pull = pull.at[levels.own].add(-levels.coupling * linked, **UNCHECKED)
    return pull.reshape(mean.shape)


def joint(
    root: jax.Array, information: jax.Array, pull: jax.Array, normal: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Map ``normal`` to v; effects u = root v have likelihood exp(pull'u - u'(information)u/2).

    The precision of v is I + root' information root, which stays well conditioned as an SD goes
    to 0. Also return the log Jacobian.
    """
    factor = jnp.linalg.cholesky(
        np.eye(len(root)) + root.T @ information @ root, symmetrize_input=False
    )
    half = solve_triangular(factor, pull @ root, lower=True)
    standard = solve_triangular(factor, half + normal, lower=True, trans=1)
    # The gather and scatter of `jnp.diagonal` take longer to compile than this slice.
    return standard, -jnp.sum(jnp.log(factor.ravel()[:: len(root) + 1]))


def _by_level(
    root: jax.Array, information: jax.Array, pull: jax.Array, normal: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Do :func:`joint` for every level, the last axis.

    The factorisation is written out, as a library call for each tiny matrix is far slower.
    """
    terms = range(len(root))
    scaled = times(root.T, times(root.T, information).swapaxes(0, 1))
    precision, pull = np.eye(len(root))[..., None] + scaled, times(root.T, pull)
    columns, targets = [], []
    for k in terms:
        column = precision[k] * jax.lax.rsqrt(precision[k, k])
        half = pull[k] / column[k]
        precision, pull = precision - column[:, None] * column, pull - column * half
        columns.append(column)
        targets.append(half + normal[k])
    standard: dict[int, jax.Array] = {}
    for k in reversed(terms):
        later = sum(columns[k][j] * value for j, value in standard.items())
        standard[k] = (targets[k] - later) / columns[k][k]
    log_slope = -jnp.sum(sum(jnp.log(columns[k][k]) for k in terms))
    return jnp.stack([standard[k] for k in terms]), log_slope
