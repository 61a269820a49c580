"""Both clients against loopback servers that use the codecs of the real ones."""

import io
import threading
from contextlib import contextmanager, suppress

import msgpack
import msgpack_numpy
import numpy as np
import pytest
import zmq
from openpi_client import msgpack_numpy as openpi_codec
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from robogate_ros import BadInput
from robogate_ros.domain.robot import load_profile
from sim_bridge.bench import Bench, Job
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policies import create_policy, groot

FAST_OPTIONS = {"image_size": [16, 24], "timeout": 2}


class FakeServedModel:
    """Rotates the first joint and closes the gripper. Setting `fault` injects one fault."""

    def __init__(self):
        self.fault, self.requests, self.unblocked = None, [], threading.Event()

    def predict_actions(self, request, joints):
        self.requests.append(request)
        fault, self.fault = self.fault, None
        actions = np.tile([*joints, 1.0], (100, 1)).astype(np.float32)
        actions[:, 0] += np.linspace(0, 0.05, 100)
        if fault == "hung":
            self.unblocked.wait(60)
        if fault == "out of memory":
            raise MemoryError(fault)
        return {"NaN": actions * np.nan, "wrong shape": actions[:, 2:]}.get(fault, actions)


@contextmanager
def serve_openpi(run_inference, key=None):
    def handle_connection(socket):
        with suppress(ConnectionClosed):
            socket.send(openpi_codec.packb({"model": "test"}))
            for frame in socket:
                try:
                    socket.send(openpi_codec.packb(run_inference(openpi_codec.unpackb(frame))))
                except MemoryError as error:
                    socket.send(f"Traceback (most recent call last_request):\n{error!r}\n")
                    return

    def check_api_key(connection, request):
        if key and request.headers.get("Authorization") != f"Api-Key {key}":
            return connection.respond(401, "no")
        return None

    with serve(
        handle_connection, "127.0.0.1", 0, compression=None, process_request=check_api_key
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def decode_npy(value):
    return np.load(io.BytesIO(value["as_npy"])) if "__ndarray_class__" in value else value


GROOT_RELEASES = {
    "n1.6": ("__ModalityConfig_class__", encode_npy, decode_npy),
    "n1.7": ("__ModalityConfig__", msgpack_numpy.encode, msgpack_numpy.decode),
}
MODALITIES = {
    "video": (["front", "wrist"], [-15, 0]),
    "state": (["single_arm", "gripper"], [0]),
    "language": (["annotation.human.task_description"], [0]),
    "action": (["single_arm", "gripper"], list(range(100))),
}


@contextmanager
def serve_groot(model, release="n1.7"):
    marker, encode, decode = GROOT_RELEASES[release]

    def get_action(observation, options):
        actions = model.predict_actions(observation, observation["state"]["single_arm"][0, -1])[
            None
        ]
        return {"single_arm": actions[..., :-1], "gripper": actions[..., -1:]}, {}

    endpoints = {
        "ping": lambda: {"status": "ok"},
        "reset": lambda options: {},
        "get_action": get_action,
        "get_modality_config": lambda: {
            name: {marker: True, "as_json": {"modality_keys": keys, "delta_indices": steps}}
            for name, (keys, steps) in MODALITIES.items()
        },
    }

    def serve_requests():
        while not stop_requested.is_set():
            if socket.poll(20):
                request = msgpack.unpackb(socket.recv(), object_hook=decode)
                try:
                    reply = endpoints[request["endpoint"]](**request.get("data", {}))
                except Exception as error:
                    reply = {"error": str(error)}
                socket.send(msgpack.packb(reply, default=encode))

    stop_requested, thread = threading.Event(), threading.Thread(target=serve_requests)
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.linger, port = 0, socket.bind_to_random_port("tcp://127.0.0.1")
        thread.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            stop_requested.set()
            model.unblocked.set()
            thread.join()


def serve_model(kind, model):
    if kind == "groot":
        return serve_groot(model)
    return serve_openpi(
        lambda request: {"actions": model.predict_actions(request, request["joints"])}
    )


@pytest.fixture(scope="module")
def expert_steps():
    with Cell(load_profile("ur5e")) as cell:
        return cell.run({}, 0, ScriptedExpert(), record=True).steps


def test_openpi_client_completes_task_with_served_expert(
    build_policy_spec, expert_steps, monkeypatch
):
    expert_actions = np.array([[*step.target, step.gripper] for step in expert_steps])
    requests = []

    def run_inference(request):
        start = 10 * len(requests)
        requests.append(request)
        return {
            "act": expert_actions[start : start + 25],
            "done": np.bool_(start + 25 >= len(expert_actions)),
        }

    monkeypatch.setenv("KEY", "secret")
    policy = {"kind": "openpi", "api_key_env": "KEY", "execute": 10, "rate": 20, "outputs": "act"}
    policy |= {"actions": "tool", "gripper": "width", "prompt": "tidy up", "image_size": [32, 48]}
    policy["inputs"] = {"image": "front", "state": ["tool_position", "gripper"], "prompt": "prompt"}
    with serve_openpi(run_inference, "secret") as address:
        spec = build_policy_spec(policy | {"address": address})
        with Bench(spec) as bench:
            truth = bench.run(Job({}, 0)).truth
        monkeypatch.setenv("KEY", "wrong")
        with pytest.raises(BadInput, match="401"):
            create_policy(spec)
    assert (truth.success, truth.termination) == (True, "right")
    assert "secret" not in str(spec.to_dict())
    first_request, last_request = requests[0], requests[-1]
    assert first_request["prompt"] == "tidy up"
    assert first_request["state"] == pytest.approx(
        [*expert_steps[0].observation.tool_pose[:3], 0.085], abs=1e-3
    )
    assert (first_request["image"].shape, first_request["image"].dtype) == ((32, 48, 3), np.uint8)
    assert (first_request["image"] != last_request["image"]).any()


def test_joint_steps_accumulate_from_measured_joints(build_policy_spec, expert_steps):
    observation = expert_steps[0].observation
    policy = {
        "kind": "openpi",
        "actions": "joint_steps",
        "action_scale": 0.2,
        "inputs": {"g": "gripper"},
    }
    with (
        serve_openpi(lambda request: {"actions": np.full((3, 7), 0.25)}) as address,
        create_policy(build_policy_spec(policy | {"address": address})) as client,
    ):
        chunk = client.act(observation)
    assert chunk.targets - observation.joints == pytest.approx(np.outer([0.05, 0.1, 0.15], [1] * 6))
    assert chunk.gripper == pytest.approx(0.75 * 0.085)


@pytest.mark.parametrize("release", GROOT_RELEASES)
def test_groot_client_sends_modalities_and_moves_arm(build_policy_spec, release):
    model = FakeServedModel()
    with serve_groot(model, release) as address:
        policy = {
            "kind": "groot",
            "address": address,
            "execute": 15,
            "prompt": "go",
            **FAST_OPTIONS,
        }
        with Bench(build_policy_spec(policy)) as bench:
            signals = bench.simulate_episode(Job({}, 0)).signals
    first_request, second_request, *_ = model.requests
    assert first_request["language"] == {"annotation.human.task_description": [["go"]]}
    arm, wrist = first_request["state"]["single_arm"], second_request["video"]["wrist"]
    assert (arm.shape, arm.dtype) == ((1, 1, 6), np.float32)
    assert (wrist.shape, wrist.dtype) == ((1, 2, 16, 24, 3), np.uint8)
    assert (wrist[0, 0] == first_request["video"]["wrist"][0, 1]).all()
    assert (wrist[0, 0] != wrist[0, 1]).any()
    assert signals.joints.values[-1, 0] - signals.joints.values[0, 0] > 0.05
    assert signals.gripper.values[-1, 0] < 0.005


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"inputs": {"video.front": "front"}}, "also wants video.wrist"),
        ({"outputs": "arm"}, "single_arm"),
    ],
)
def test_groot_client_refuses_mismatched_keys_at_start(build_policy_spec, keys, message):
    with serve_groot(FakeServedModel()) as address, pytest.raises(BadInput, match=message):
        create_policy(build_policy_spec({"kind": "groot", "address": address, **keys}))


@pytest.mark.parametrize("kind", ["openpi", "groot"])
def test_server_fault_is_named_and_next_trial_runs(build_policy_spec, kind):
    model = FakeServedModel()
    with (
        serve_model(kind, model) as address,
        Bench(build_policy_spec({"kind": kind, "address": address, **FAST_OPTIONS})) as bench,
    ):
        for fault in ("hung", "out of memory", "NaN", "wrong shape"):
            model.fault = fault
            truth = bench.simulate_episode(Job({}, 0)).truth
            model.unblocked.set()
            assert (truth.failure_mode, fault in truth.cause) == ("policy_error", True)
        assert bench.simulate_episode(Job({}, 0)).truth.failure_mode != "policy_error"


@pytest.mark.parametrize("kind", ["openpi", "groot"])
def test_unreachable_server_stops_run_before_directory_is_created(
    robogate, tmp_path, unused_address, kind
):
    (tmp_path / "spec.yaml").write_text(
        f"policy: {{kind: {kind}, address: '{unused_address}', timeout: 0.3}}\n"
        "conditions: {mass: {range: [0.1, 0.2]}}"
    )
    result = robogate("run", tmp_path / "spec.yaml", "--out", tmp_path / "run")
    assert result.exit_code == 2
    assert f"cannot reach the {kind} server" in result.stderr
    assert not (tmp_path / "run").exists()


def test_unresponsive_server_fails_one_trial_then_stops_run(build_policy_spec, monkeypatch):
    monkeypatch.setattr(groot, "RECOVERY_TIMEOUT_S", 0.2)
    model = FakeServedModel()
    model.fault = "hung"
    with (
        serve_groot(model) as address,
        Bench(build_policy_spec({"kind": "groot", "address": address, **FAST_OPTIONS})) as bench,
    ):
        assert bench.run(Job({}, 0)).failure_mode == "policy_error"
        with pytest.raises(BadInput, match="cannot reach"):
            bench.run(Job({}, 1))
