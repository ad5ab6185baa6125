"""Our protobuf schemas against the descriptors in NVIDIA's client."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool
from tritonclient.grpc import model_config_pb2, service_pb2

from ci.processes import ROOT

# The protocol has it, and Triton does not.
OURS_ALONE = "ModelMetadataResponse.properties"
# We keep this message encoded, which is the same on the wire.
AS_BYTES = "ModelStreamInferResponse.infer_response"
NOT_SERVED = ("TraceSetting", "LogSettings")


def our_messages():
    folder = ROOT / "backends/proto"
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run(
            ["protoc", "-I", folder, "-o", file.name, "--include_imports", *folder.glob("*.proto")], check=True
        )
        sources = descriptor_pb2.FileDescriptorSet.FromString(Path(file.name).read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    files = [pool.AddSerializedFile(source.SerializeToString()) for source in sources]
    return {name: message for file in files for name, message in file.message_types_by_name.items()}


def fields_of(message, path):
    """Every field below a message, by its path. The names of types do not show on the wire."""
    for field in message.fields:
        place = f"{path}.{field.name}"
        values = field.enum_type and {value.name: value.number for value in field.enum_type.values}
        rivals = {other.name for other in field.containing_oneof.fields} if field.containing_oneof else {field.name}
        yield place, (field.number, field.type, field.is_repeated, rivals, values)
        if field.message_type:
            yield from fields_of(field.message_type, place)


def without(fields, *paths):
    return {place: field for place, field in fields.items() if not place.startswith(paths)}


class Descriptors(unittest.TestCase):
    maxDiff = None

    def test_every_field_of_every_call_and_of_the_configuration(self):
        ours = our_messages()
        methods = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods
        messages = [
            end
            for method in methods
            if method.name not in NOT_SERVED
            for end in (method.input_type, method.output_type)
        ]
        self.assertEqual(len(messages), 2 * 18)
        for theirs in [model_config_pb2.ModelConfig.DESCRIPTOR, *messages]:
            with self.subTest(theirs.name):
                # An empty reply needs no message.
                found = dict(fields_of(ours[theirs.name], theirs.name)) if theirs.fields else {}
                expected = dict(fields_of(theirs, theirs.name))
                self.assertEqual(without(found, OURS_ALONE, AS_BYTES), without(expected, AS_BYTES))
                if AS_BYTES in expected:
                    self.assertEqual(found[AS_BYTES][0], expected[AS_BYTES][0])
