"""From a seed to a script, which is played as it is made."""

from random import Random

from compat_tests.differential.moves import THEMES, topics
from compat_tests.differential.mutate import mutated
from compat_tests.differential.script import BY_NAME, Step, fitted, values_of
from compat_tests.differential.world import World

_MOST_PARKED = 4


def play_seed(seed, comparison, versions, length, themes):
    """`versions` has, by API name, those that both brokers serve. Consecutive seeds take the themes in turn."""
    random = Random(seed)
    world = World(random)
    moves = THEMES[sorted(themes)[seed % len(themes)]]
    # Leaving some moves out lets the others build up states that would otherwise be torn down first.
    weights = [weight * random.choice((0.2, 1, 1, 2)) for weight in moves.values()]
    move = topics.first_topics
    while len(comparison.steps) < length and not comparison.is_over:
        world.number = len(comparison.steps) + 1
        name, body, *wanted = move(world)
        fitting = [version for version in versions.get(name, ()) if not wanted or version in wanted[0]]
        if fitting and not (name in ("JoinGroup", "SyncGroup") and len(comparison.parked) >= _MOST_PARKED):
            api, version = BY_NAME[name], random.choice([*fitting, fitting[-1]])
            body = fitted(body, api.request, version)
            if comparison.steps and world.chance(0.08 * world.wildness):
                body = mutated(body, api, version, random)
            if body.get("acks") == 0 and len(values_of(body, "producer")) > 1:
                body = body | {"acks": 1}  # one refusal hangs up, which would hide what became of the other batches
            for step, answer in comparison.play(Step(world.number, name, version, body)):
                world.learn(step, answer)
        (move,) = random.choices(list(moves), weights)
