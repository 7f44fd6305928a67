"""Joint state accuracy and state F1. A null value means that the slot is unset."""

from turnsense.dialogue import Turn, get_value_key
from turnsense.tasks.metrics import Example, Metrics
from turnsense.tasks.state.labels import get_spellings


class StateMetrics(Metrics):
    kind = "state"
    heading = "State slot"
    score_names = ("joint_state_accuracy", "state_f1")

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        if expected.state is None:
            return
        spellings = get_spellings(expected)
        values = {name: value for name, value in (predicted.state or {}).items() if value is not None}
        correct = {
            name
            for name in spellings.keys() & values.keys()
            if get_value_key(values[name]) in map(get_value_key, spellings[name])
        }
        self.accuracies["joint_state_accuracy"].add_flags(True, len(correct) == len(spellings) == len(values))
        self.f1_scores["state_f1"].add_counts(len(spellings), len(values), len(correct))
        for name in dict.fromkeys([*spellings, *values]):
            self.labels[name].add_counts(name in spellings, name in values, name in correct)
            if name not in values:
                self.add_confusion(name, None, example)
            elif name not in spellings:
                self.add_confusion(None, name, example)
            elif name not in correct:
                self.add_confusion(name, f"{name} (other value)", example)
