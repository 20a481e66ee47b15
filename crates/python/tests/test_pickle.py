import copy
import pickle

import pytest

import cipherblas as cb
from cipherblas.service import Remote


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def test_a_job_survives_pickling_between_all_stages(layer):
    server = cb.Server(through_pickle(layer.plan), w=layer.w, b=layer.b)
    request = through_pickle(layer.client.encrypt("x", layer.x))
    reply = through_pickle(server.eval(through_pickle(layer.keys), x=request))
    layer.check(through_pickle(layer.client.decrypt_report(reply)).results[0].values)


def test_senders_kept_data_and_declarations_are_pickled():
    declared = through_pickle(cb.integer((1, 2), 0, 9, names=["a", "b"]))
    limits = through_pickle(cb.Limits(file="1GB"))
    storing = cb.plan("x", {"x": declared}, keep=0, public_encryption=True, limits=limits)
    owner = cb.Client(storing)
    sender = through_pickle(cb.Encryptor(storing, owner.public_keys))
    kept = through_pickle(sender.encrypt("x", [[4, 5]]))
    plan = cb.plan("x", {"x": kept})
    client = cb.Client(plan, reuse=owner)
    assert client.decrypt(cb.Server(plan).eval(client.public_keys, x=kept)).tolist() == [[4, 5]]


def test_an_exception_keeps_its_details(layer):
    with pytest.raises(cb.OutOfBoundsError) as refusal:
        layer.answer(layer.x + [0, 0, 9, 0])
    copied = through_pickle(refusal.value)
    assert (type(copied), str(copied), copied.column) == (
        cb.OutOfBoundsError,
        str(refusal.value),
        2,
    )


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_secrets_are_never_pickled_or_copied(protocol, layer):
    remote = Remote("http://127.0.0.1", token="hunter2")
    assert "hunter2" not in repr(remote)
    for secret in (layer.client, layer.server, remote):
        for value in (secret, vars(secret)):
            with pytest.raises(TypeError, match="pickle"):
                pickle.dumps(value, protocol)
        with pytest.raises(TypeError):
            copy.copy(secret)


def test_a_pickle_is_checked_as_a_file_is(layer):
    for value in (layer.plan, layer.keys, layer.client.encrypt("x", layer.x)):
        pickled = bytearray(pickle.dumps(value))
        stored = value.to_bytes()
        pickled[pickled.index(stored) + len(stored) - 1] ^= 1
        with pytest.raises(cb.DamagedError):
            pickle.loads(pickled)


def test_a_pickled_plan_waives_nothing_for_its_receiver(layer):
    with pytest.raises(cb.Error, match="private_result"):
        cb.Client(through_pickle(layer.planned(private_result=True)))
