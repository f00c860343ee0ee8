"""From a seed to a script, which is played as it is made."""

from dataclasses import replace
from random import Random

from compat_tests.differential.last_steps import is_for_last
from compat_tests.differential.moves import THEMES, rights, topics
from compat_tests.differential.mutate import mutated
from compat_tests.differential.script import BY_NAME, Step, fitted, values_of
from compat_tests.differential.side import CAN_PARK, USERS
from compat_tests.differential.world import World

_MOST_PARKED = 4
_BY_THE_ADMINISTRATOR = (topics.first_topics, *rights.MOVES)


def play_seed(seed, comparison, versions, length, themes):
    """`versions` has, by API name, those that both brokers serve. Consecutive seeds take the themes in turn."""
    random = Random(seed)
    world = World(random, comparison.kafka.target)
    theme = sorted(themes)[seed % len(themes)]
    # Leaving some moves out lets the others build up states that would otherwise be torn down first.
    weights = {move: weight * random.choice((0.2, 1, 1, 2)) for move, weight in THEMES[theme].items()}
    if world.target.logins:
        world.user = random.choice((USERS[0], *USERS))
        weights |= {move: share * sum(weights.values()) for move, share in rights.MOVES.items()}

    def play(step):
        while step and not comparison.is_over:
            for answered, answer in comparison.play(replace(step, number=len(comparison.steps) + 1)):
                world.learn(answered, answer)
            step = next(iter(comparison.due), None)

    move, kept = topics.first_topics, []
    while len(comparison.steps) < length - bool(kept) and not comparison.is_over:
        world.number = len(comparison.steps) + 1
        step = _step(move, world, versions, may_mutate=bool(comparison.steps) and theme != "assignors")
        if step and is_for_last(step, comparison.steps, world.partitions):
            kept.append(step)
        elif step and not (step.api in CAN_PARK and len(comparison.parked) >= _MOST_PARKED):
            play(step)
        (move,) = random.choices(list(weights), list(weights.values()))
    if kept:
        play(kept[-1])


def _step(move, world, versions, may_mutate):
    name, body, *wanted = move(world)
    fitting = [version for version in versions.get(name, ()) if not wanted or version in wanted[0]]
    if not fitting:
        return None
    api, version = BY_NAME[name], world.pick(*fitting, fitting[-1])
    body = fitted(body, api.request, version)
    if may_mutate and world.chance(0.08 * world.wildness):
        body = mutated(body, api, version, world.random)
    if name == "ShareFetch":
        body = world.shares.comparable(body)
    if body.get("acks") == 0 and len(values_of(body, "producer")) > 1:
        body = body | {"acks": 1}  # one refusal hangs up, which would hide what became of the other batches
    if len(world.target.addresses) == 1:
        return Step(0, name, version, body, user=None if move in _BY_THE_ADMINISTRATOR else world.user)
    if name == "AlterPartitionReassignments":
        return None  # a move takes its own time
    astray = world.usually(0, 1, 2, rate=0.1) if may_mutate else 0
    return Step(0, name, version, topics.placed(world, name, body), astray=astray)
