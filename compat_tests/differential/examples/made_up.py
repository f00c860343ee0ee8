"""Scripts whose answers are made up, so that an explanation can be tested without a broker."""

from compat_tests.differential.assignments import Views
from compat_tests.differential.compare import ABSENT, differences
from compat_tests.differential.script import BY_NAME, STILL_PARKED, Step, Steps
from odradek.wire.fields import ArrayOf, declared_fields

EXAMPLES = {}


def example(*near_misses):
    """The function has its explanation's name. Each near miss is a set of its arguments that takes the cause away."""

    def register(play):
        EXAMPLES[play.__name__.replace("_", " ")] = play, near_misses

    return register


class Script:
    """A JoinGroup of step N that has no member id gets "jN~1"."""

    def __init__(self):
        self.steps = Steps()
        self.found = []
        """The differences in the answers to the last step."""

    def play(self, api, body, ours=None, kafka=None, view=None, version=0, user=None):
        """`kafka` holds the fields in which its answer differs, or is the word for an answer that did not come."""
        step = Step(len(self.steps) + 1, api, version, {"group_id": "@g"} | body, user)
        self.steps.append(step)
        if ours is not STILL_PARKED:
            ours = ours if isinstance(ours, str) else {"error_code": 0} | (ours or {})
            self.answer(step, ours, kafka if isinstance(kafka, str) else ours | (kafka or {}))
        if view:
            self.steps.views[step.number] = view
        return step

    def answer(self, step, ours, kafka):
        self.steps.kafka[step.number], self.steps.ours[step.number] = kafka, ours
        self.found = list(differences(step, kafka, ours))

    def differ(self, api, body, path, kafka, ours, *beside, **options):
        """Play a step whose answers differ in one field. `beside` has the other fields of each level, from the top."""
        kafka, ours = (_nested(BY_NAME[api].response, path.split("."), each, beside) for each in (kafka, ours))
        return self.play(api, body, ours, kafka, **options)

    def join(self, *names, member_id="", parked=False, kafka=None, view=None, **ours):
        body = {"member_id": member_id, "protocols": [{"name": name} for name in names]}
        usual = {"member_id": member_id or f"j{len(self.steps) + 1}~1", "leader": "j1~1", "protocol_name": names[0]}
        return self.play("JoinGroup", body, STILL_PARKED if parked else usual | ours, kafka, view)

    def leave(self, member_id):
        self.play("LeaveGroup", {"member_id": member_id})

    def beat(self, view, kafka_epoch=None, api="ConsumerGroupHeartbeat", kafka=None, ours=None, **body):
        """Of the last member in the view."""
        member_id, epoch = (view["members"][-1][name] for name in ("member_id", "member_epoch"))
        body = {"member_id": member_id, "member_epoch": 0, "subscribed_topic_names": ["@a"]} | body
        ours = {"member_id": member_id, "member_epoch": epoch} | (ours or {})
        self.play(api, body, ours, {"member_epoch": kafka_epoch or epoch} | (kafka or {}), view)

    def assigned(self, kafka, ours):
        self.steps.assignments[ours["group_id"]] = Views(kafka, ours)
        if kafka != ours and len(ours["members"]) > 1:
            self.steps.other_choices.add(len(self.steps))


def _nested(shape, names, value, beside):
    name, *deeper = names
    kind = next(each.type for each in declared_fields(shape) if each.name == name)
    is_list = isinstance(kind, ArrayOf)
    if deeper:
        value = _nested(kind.element if is_list else kind, deeper, value, beside[1:])
    if is_list and value is not None and not isinstance(value, list):
        value = [] if value == ABSENT else [value]
    return (beside[0] if beside else {}) | {name: value}


def partitions(*indexes, topic_id="#a"):
    return {"topic_partitions": [{"topic_id": topic_id, "partitions": list(indexes)}]}


def member(member_id="m", epoch=2, held=(), target=None, **fields):
    usual = {"instance_id": None, "subscribed_topic_regex": None, "subscribed_topic_names": ["@a"], "member_type": 1}
    holds = {"assignment": partitions(*held), "target_assignment": partitions(*held if target is None else target)}
    return {"member_id": member_id, "member_epoch": epoch} | usual | holds | fields


def group(*members, epoch=2, **fields):
    """A KIP-848 group as it is described."""
    usual = {"group_id": "@g", "error_code": 0, "group_state": "Stable", "assignor_name": "range"}
    return usual | {"members": list(members), "group_epoch": epoch, "assignment_epoch": epoch} | fields


NOW_CLASSIC = group(epoch=0, error_code=69, group_state="")
