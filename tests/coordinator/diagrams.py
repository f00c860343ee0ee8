"""The manual's state diagrams, drawn from the state tables. `python -m tests.coordinator.diagrams` writes them."""

from odradek.coordinator.groups.classic import states as classic
from odradek.coordinator.transactions import states as transactions
from tests.conformance.pages import DOCS, with_table


def state_diagram(next_states, label):
    arrows = [f"    {label(old)} --> {label(new)}" for old, news in next_states.items() for new in news]
    return "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])


def _transaction_label(state):
    return "[*]" if state is transactions.State.DEAD else state.label  # Mermaid's start and end


DIAGRAMS = {
    "groups.md": state_diagram(classic.NEXT_STATES, str),
    "transactions.md": state_diagram(transactions.LEGAL_CHANGES, _transaction_label),
}

if __name__ == "__main__":
    for page, diagram in DIAGRAMS.items():
        (DOCS / page).write_text(with_table(page, diagram), encoding="utf-8")
