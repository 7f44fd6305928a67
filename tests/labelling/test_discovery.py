from turnsense.labelling.discovery import GroupDiscovery


def test_groups_are_saved_as_intents_and_the_temporary_index_is_deleted(
    open_project, sample, sample_model, wait_until, read_labels, set_intent
):
    dialogues = [dialogue.unlabelled() for dialogue in sample if dialogue.turns]
    project = open_project(dialogues, model=sample_model)
    discovery = GroupDiscovery(project)
    discovery.start()
    wait_until(lambda: not discovery.status.running)
    group = discovery.status.groups[0]
    first_member, *other_members = group.members
    assert not (project.work_directory / "discovery-index").exists()

    set_intent(project, project.get_untouched_dialogues()[first_member.key], "labelled_meanwhile")
    group.name = "renamed"
    discovery.replace_groups([group])
    discovery.save_labels()

    intents = [{turn.intent for turn in dialogue.turns if turn.intent} for dialogue in read_labels()]
    assert other_members and intents == [{"labelled_meanwhile"}] + [{"renamed"}] * len(other_members)
