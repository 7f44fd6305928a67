"""An annotation project: its dialogues, their labels and its models. Threads may share one."""

from collections.abc import Iterable, Mapping, Sequence

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.evaluation.disagreements import remove_disagreements
from turnsense.explore.uncertainty import remove_predictions
from turnsense.labelling import views
from turnsense.labelling.annotation_queue import AnnotationQueue
from turnsense.labelling.base_model import compute_label_digests
from turnsense.labelling.changes import Change, apply_changes, validate_label_name
from turnsense.labelling.labels import assign_keys, get_editable_fields, is_labelled
from turnsense.labelling.model_registry import ModelRegistry
from turnsense.labelling.pool import build_pool
from turnsense.labelling.progress import HOLD_OUT_INTERVAL
from turnsense.labelling.renames import Rename, apply_renames, rename_concepts
from turnsense.labelling.retraining import RetrainingProcess
from turnsense.labelling.review_queue import Predictor, ReviewQueue, list_evaluation_errors
from turnsense.labelling.rounds import RetrainingJob
from turnsense.labelling.store import LabelStore
from turnsense.labelling.suggestions import predict_labels
from turnsense.labelling.vocabulary import LabelVocabulary, build_vocabulary, count_labels, describe_model
from turnsense.runtime.model import Model
from turnsense.runtime.sampling import compute_fingerprint
from turnsense.storage.paths import PathLike

_MAX_HELD_OUT_INPUT_COUNT = 200
_SAMPLED_NOTE = "The input is large, so this is a random sample. A restart adds more conversations."


class UnknownDialogueError(InputError):
    """The key is neither in the input nor in the label file."""


class AnnotationProject:
    """`out` is the label file. `earlier` is the training data of `model`, which retraining also uses."""

    def __init__(
        self,
        dialogues: Iterable[Dialogue],
        out: PathLike,
        *,
        model: Model | None = None,
        earlier: Iterable[Dialogue] = (),
        concepts: Sequence[Concept] = (),
        encoder: str | None = None,
    ) -> None:
        self._earlier_dialogues, self._encoder = list(earlier), encoder
        self._earlier_fingerprints = set(map(compute_fingerprint, self._earlier_dialogues))
        self._store = store = LabelStore(out)
        self.work_directory = store.work_directory
        with store.lock():
            known_keys = {*store.progress.stages, *store.dialogues}
            self._count_earlier_labels()
        labelled_inputs, self._pending, self._is_sampled = build_pool(dialogues, known_keys)
        if not (labelled_inputs or self._pending or known_keys):
            raise InputError("The input has no conversations to label.")
        with store.lock():
            self.models = ModelRegistry(store, model, concepts)
            self._import_labelled_inputs(list(map(remove_disagreements, labelled_inputs)))
        self._annotation_queue = AnnotationQueue()
        errors = zip(self._labelled_inputs, map(list_evaluation_errors, labelled_inputs), strict=True)
        self._review_queue = ReviewQueue({key: items for key, items in errors if items})
        self.retraining = RetrainingProcess(self.get_active_model)

    def get_active_model(self) -> Model | None:
        with self._store.lock():
            return self.models.get_active_model()

    def activate_model(self, number: int) -> None:
        with self._store.lock():
            self.models.activate_model(number)

    def get_untouched_dialogues(self) -> dict[str, Dialogue]:
        """Return the input dialogues that have been neither labelled nor skipped."""
        with self._store.lock():
            return self._get_untouched_dialogues()

    def get_overview(self) -> views.Overview:
        store = self._store
        with store.lock():
            counts = {name: len(keys) for name, keys in self._list_keys().items()}
            notes = (
                self._is_sampled and _SAMPLED_NOTE,
                self._annotation_queue.warning,
                self._review_queue.warning,
            )
            return views.Overview(
                file=str(store.path),
                counts=counts,
                labelled_turns=sum(store.statistics.labelled_turn_counts.values()),
                choosing=self._annotation_queue.keys is None,
                reviewing=self._review_queue.is_searching,
                notes=[note for note in notes if note],
                names=self._build_vocabulary(),
                training=self.retraining.status,
                models=self.models.list_rows(),
                scored_dialogues=store.progress.scores.dialogue_count,
                scored_turns=store.progress.scores.turn_count,
            )

    def list_entries(self, list_name: views.ListName, limit: int) -> list[views.DialogueEntry]:
        with self._store.lock():
            review_items = self._review_queue.items if list_name == "review" else {}
            return [
                views.create_entry(
                    key,
                    self._get_dialogue(key),
                    review_items[key][0].turn_index if key in review_items else 0,
                )
                for key in self._list_keys()[list_name][:limit]
            ]

    def get_dialogue_view(self, key: str) -> views.DialogueView:
        with self._store.lock():
            dialogue, predict, progress = (
                self._get_dialogue(key),
                self._create_predictor(),
                self._store.progress,
            )
        tagged, note = apply_renames(self._pending.get(key) or dialogue.unlabelled(), progress.renames), None
        try:
            tagged = predict(dialogue) if predict else tagged
        except InputError as error:
            note = f"There are no suggestions. {error}"
        review_items = () if key in progress.reviewed_keys else self._review_queue.items.get(key, ())
        return views.create_dialogue_view(
            key,
            dialogue,
            tagged,
            is_held_out=key in progress.held_out_keys,
            note=note,
            review_items=review_items,
        )

    def edit_dialogues(self, changes_by_key: Mapping[str, Sequence[Change]]) -> None:
        """Apply all changes or none. They are on disk when this returns."""
        store = self._store
        with store.lock():
            updates: dict[str, Dialogue | None] = {
                key: apply_changes(self._get_dialogue(key), changes)
                for key, changes in changes_by_key.items()
            }
            stages = store.progress.stages
            if new_keys := [
                key for key in updates if key not in store.dialogues and stages.get(key) != "open"
            ]:
                for key in new_keys:
                    store.progress.start_dialogue(key, self._can_hold_out(self._pending[key]))
                store.save_progress()
            for key, dialogue in updates.items():
                # A labelled input stays in the file without labels, or the next start would import it again.
                if dialogue and key not in self._labelled_inputs and not _has_saved_fields(dialogue):
                    self._pending.setdefault(key, dialogue)
                    updates[key] = None
            store.save_dialogues(updates)

    def close_dialogues(self, keys: Iterable[str]) -> None:
        """Remove dialogues from the to-do and review lists, with whatever labels they have."""
        with self._store.lock():
            progress = self._store.progress
            for key in keys:
                self._get_dialogue(key)
                is_untouched = key not in self._store.dialogues and progress.stages.get(key) in (
                    None,
                    "skipped",
                )
                progress.stages[key] = "skipped" if is_untouched else "done"
                if key in self._review_queue.items and key not in progress.reviewed_keys:
                    progress.reviewed_keys.append(key)
            self._store.save_progress()

    def rename_label(self, rename: Rename) -> None:
        """Rename, merge or delete a label in the label file, and in later suggestions and retraining."""
        validate_label_name(rename.new)
        store = self._store
        with store.lock():
            store.save_dialogues(
                {key: apply_renames(item, [rename]) for key, item in store.dialogues.items()}
            )
            store.progress.renames.append(rename)
            store.progress.concepts = rename_concepts(store.progress.concepts, rename)
            store.save_progress()
            self._count_earlier_labels()

    def start_review(self) -> None:
        """Start computing the review list. Held-out dialogues come first, since no model has seen them."""
        store = self._store
        with store.lock():
            keys = [*store.progress.held_out_keys, *reversed(store.statistics.labelled_turn_counts)]
            labelled = {key: store.dialogues[key] for key in keys if key in store.dialogues}
            self._review_queue.start_search(
                labelled, self._get_untouched_dialogues(), self._create_predictor()
            )

    def start_retraining(self) -> None:
        with self._store.lock():
            if not self._store.statistics.labelled_turn_counts:
                raise InputError("There are no labels to train on. Confirm some labels first.")
            initial_model, active_model = self.models.initial_model, self.models.get_active_model()
            encoder = self._encoder or self.models.get_initial_encoder()
        initial_directory, active_directory = (
            str(model.path) if model else None for model in (initial_model, active_model)
        )
        # The initial model may have been trained on the labelled inputs. --encoder asks for a new network.
        initial_dialogues = [*self._earlier_dialogues, *self._labelled_inputs.values()]
        digests = compute_label_digests(initial_dialogues) if initial_model and not self._encoder else None
        self.retraining.start(
            RetrainingJob(
                str(self._store.path),
                initial_directory,
                active_directory,
                self._earlier_dialogues,
                encoder,
                digests,
            )
        )

    def close(self) -> None:
        self.retraining.stop()
        self._store.compact_file()

    def _import_labelled_inputs(self, dialogues: Sequence[Dialogue]) -> None:
        store, progress = self._store, self._store.progress
        # A rename changes a lexicon, and with it the key of its dialogue.
        keyed_inputs = dict(assign_keys(apply_renames(dialogue, progress.renames) for dialogue in dialogues))
        self._labelled_inputs = keyed_inputs
        new_dialogues = {
            key: dialogue for key, dialogue in keyed_inputs.items() if key not in store.dialogues
        }
        # An existing model may have been trained on these, and would score too well on them.
        if not (progress.initial_fingerprint or progress.rounds):
            keys = sorted(key for key, dialogue in new_dialogues.items() if self._can_hold_out(dialogue))
            progress.held_out_keys += keys[: min(len(keys) // HOLD_OUT_INTERVAL, _MAX_HELD_OUT_INPUT_COUNT)]
        store.save_progress()
        if new_dialogues:
            store.save_dialogues(new_dialogues)

    def _can_hold_out(self, dialogue: Dialogue) -> bool:
        """Return False if a model may have been trained on the same text, even in another letter case."""
        fingerprint = compute_fingerprint(dialogue)
        is_known = (
            fingerprint in self._earlier_fingerprints
            or self._store.statistics.fingerprint_counts[fingerprint]
        )
        return bool(dialogue.turns) and not is_known

    def _count_earlier_labels(self) -> None:
        renames = self._store.progress.renames
        self._earlier_labels = count_labels(apply_renames(item, renames) for item in self._earlier_dialogues)

    def _build_vocabulary(self) -> LabelVocabulary:
        progress, models = self._store.progress, self.models.get_loaded_models()
        model_labels = count_labels(
            apply_renames(dialogue, progress.get_later_renames(number))
            for number, model in models.items()
            for dialogue in describe_model(model)
        )
        other_keys = [*self._earlier_labels, *(key for key in model_labels if key.type != "speaker")]
        saved_counts = +self._store.statistics.label_counts  # without zero counts
        return build_vocabulary(saved_counts, other_keys, models.values(), progress.concepts)

    def _create_predictor(self) -> Predictor | None:
        if not (model := self.models.get_active_model()):
            return None
        renames = self._store.progress.get_later_renames(self.models.active_number)
        return lambda dialogue: apply_renames(predict_labels(model, dialogue), renames)

    def _get_dialogue(self, key: str) -> Dialogue:
        if key in self._store.dialogues:
            return self._store.dialogues[key]
        if key in self._pending:
            return remove_predictions(self._pending[key])
        raise UnknownDialogueError("That conversation is not in the input. Reload the page.")

    def _get_untouched_dialogues(self) -> dict[str, Dialogue]:
        saved, stages = self._store.dialogues, self._store.progress.stages
        return {key: item for key, item in self._pending.items() if key not in stages and key not in saved}

    def _list_keys(self) -> dict[views.ListName, list[str]]:
        saved, stages = self._store.dialogues, self._store.progress.stages
        labelled_keys, untouched = (
            self._store.statistics.labelled_turn_counts,
            self._get_untouched_dialogues(),
        )
        labelled = [*map(saved.__getitem__, labelled_keys), *self._earlier_dialogues]
        self._annotation_queue.refresh(self.models.get_active_model(), untouched, labelled)
        ranked_keys = [key for key in self._annotation_queue.keys or () if key in untouched]
        visited_keys = [key for key in stages if key in saved or key in self._pending]
        open_keys = [key for key in visited_keys if stages[key] == "open"]
        reviewed_keys = set(self._store.progress.reviewed_keys)
        return {
            "todo": list(dict.fromkeys([*open_keys, *ranked_keys, *untouched])),
            "labelled": [
                key for key in reversed(saved) if key in labelled_keys and stages.get(key) != "open"
            ],
            "skipped": [
                key for key in visited_keys[::-1] if stages[key] != "open" and key not in labelled_keys
            ],
            "review": [
                key
                for key in self._review_queue.items
                if key not in reviewed_keys and (key in saved or key in self._pending)
            ],
        }


def _has_saved_fields(dialogue: Dialogue) -> bool:
    return is_labelled(dialogue) or any(map(get_editable_fields, dialogue.turns))
