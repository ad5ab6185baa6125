"""The faults and the legal oddities that the server can be started with."""

from typing import NamedTuple

MODELS = ("classifier", "text", "embedder", "ranker", "accumulator", "tokens")


class Fault(NamedTuple):
    area: str
    model: str  # The one to probe.
    summary: str


class Oddity(NamedTuple):
    models: tuple[str, ...]
    summary: str


_FAULTS_BY_AREA = {
    "Sequences": [
        ("one-state", "accumulator", "All sequences share one state."),
        ("ids-of-32-bits", "accumulator", "The state is kept under the low 32 bits of the id."),
        ("string-ids-cut", "accumulator", "The state is kept under the first 16 characters of a string id."),
        ("state-outlives-end", "accumulator", "A used id starts from the state that it ended with."),
        ("slot-not-cleared", "accumulator", "A new sequence starts from the state of the last one to end."),
        ("step-after-end", "accumulator", "An ended sequence takes further steps."),
        ("slots-leak", "accumulator", "Every fourth sequence to end keeps its slot for ever."),
        ("pipelined-steps-race", "accumulator", "Steps that are pipelined on a stream read the same state."),
        ("restart-keeps-state", "accumulator", "A second start on a live id does not reset its state."),
        ("refusal-drops-state", "accumulator", "A refused step wipes the state of a sequence that goes on."),
        ("end-wipes-others", "accumulator", "The end of one sequence wipes the state of the others."),
    ],
    "History": [
        ("stale-tail", "embedder", "A short request is pooled with the tail that a longer one left behind."),
        ("buffer-stays-small", "embedder", "A buffer that has shrunk does not grow for the next long request."),
        ("cache-ignores-shape", "embedder", "The same bytes in another shape get the cached answer."),
        ("cache-replays-id", "classifier", "A cached answer carries the id of the request that made it."),
        ("cache-ignores-version", "classifier", "One version's cached answer is given for the other."),
        ("cache-ignores-outputs", "text", "A cached answer holds only the outputs that its first caller named."),
        ("cache-reads-prefix", "text", "The cache's key is the first 32 bytes of each string."),
        ("previous-request-leaks", "classifier", "A tenth of the previous request's first row is mixed in."),
        ("wrong-after-refusal", "classifier", "The request after a refused one is run on the last good input."),
    ],
    "Rows": [
        ("batch-statistics", "classifier", "Features are shifted by how far the batch's mean is from each row."),
        ("full-batch-last-row", "classifier", "The last row of a batch of the largest size is not filled in."),
        ("second-tile-repeats", "classifier", "Rows after the sixteenth get the answers of the first sixteen."),
        ("full-batch-refused", "text", "A batch of exactly the largest size is refused."),
        ("sorted-by-length", "text", "Rows are sorted by length and not put back."),
        ("padded-to-longest", "text", "A row's digest covers its padding to the longest row."),
        ("first-rows-weights", "embedder", "Every row is pooled with the weights of the first."),
        ("repeats-misplaced", "classifier", "Repeated rows are run once, and all get the last row's answer."),
    ],
    "Neighbours": [
        ("padding-counted", "ranker", "A mean is taken over the padded length."),
        ("padding-returned", "ranker", "A caller gets its output at the length of its longest neighbour."),
        ("unequal-lengths-fail", "ranker", "A batch of unequal lengths fails all its callers."),
        ("first-callers-outputs", "ranker", "All callers in a batch get the outputs that the first one named."),
        ("invalid-fails-batch", "ranker", "An invalid request fails those that are waiting in the queue."),
        ("invalid-neighbour-kills", "ranker", "The server dies of an invalid request while others are queued."),
        ("rare-swap", "ranker", "Two callers get each other's answers in one shared batch of 20."),
        ("one-row-offsets", "ranker", "A batch is cut up as if each earlier caller had sent one row."),
        ("first-callers-id", "ranker", "In a batch of three or more, the last caller gets the first one's id."),
    ],
    "Streams": [
        ("error-ends-stream", "tokens", "After an invalid request, the stream ends with OK and answers no more."),
        ("error-without-id", "tokens", "An error on a stream does not say which request it is for."),
        ("half-close-drops", "tokens", "Responses that are pending at a half-close are dropped."),
        ("latest-id", "tokens", "Responses carry the id of the stream's latest request."),
        ("tokens-out-of-order", "tokens", "Two responses change places when a stream has several requests."),
        ("one-final-flag", "tokens", "Only the first request of a stream gets its final flag."),
        ("shared-generator", "tokens", "Requests that overlap on a stream share the generator's state."),
        ("early-final-flag", "tokens", "The final flag comes before the last token."),
        ("unary-first-token", "tokens", "A unary call to the decoupled model gets its first token as a success."),
        ("cancel-kills", "tokens", "The server dies when a stream is cancelled with responses pending."),
    ],
    "HTTP": [
        ("compressed-header-length", "classifier", "A compressed binary reply gives its JSON's compressed length."),
        ("deflate-is-gzip", "classifier", "A reply that says deflate is gzip."),
        ("gzip-despite-q0", "classifier", "The reply is gzip although Accept-Encoding gives that a weight of 0."),
        ("inflates-one-block", "embedder", "Tensor bytes past 4 KiB of a compressed request are read as zeros."),
        ("bad-gzip-kills", "classifier", "The server dies of a compressed body that is corrupt."),
        ("last-chunk-unread", "classifier", "The end of a chunked request is taken for the next request."),
        ("header-case", "classifier", "The length header of binary tensors is not seen in lower case."),
        ("body-past-64k", "embedder", "Tensor bytes past 64 KiB of a request are read as zeros."),
        ("reply-past-64k", "embedder", "A reply is cut off after 64 KiB."),
        ("404-leaves-body", "classifier", "The body of a request for an unknown model stays on the connection."),
        ("bad-json-lingers", "classifier", "Broken JSON is put in front of the connection's next body."),
        ("length-header-lingers", "classifier", "A JSON request inherits the connection's last length header."),
    ],
    "Values": [
        ("nul-ends-string", "text", "A string in typed gRPC contents ends at its first NUL."),
        ("empty-string-is-none", "text", "An empty string in JSON reaches the model as 'None'."),
        ("long-string-cut", "text", "A string in binary or raw form is cut to 1024 bytes."),
        ("json-as-latin1", "text", "Strings in JSON reach the model in Latin-1."),
        ("prefix-counts-characters", "text", "The length before a string in a reply counts characters."),
        ("int64-through-double", "embedder", "Integers in a JSON request pass through a double."),
        ("uint64-signed", "text", "UINT64 values in a JSON reply are written as signed."),
        ("no-rows-kills", "text", "The server dies of a batch with no rows."),
        ("no-rows-gives-one", "classifier", "A batch with no rows gets one row in JSON, and none on other forms."),
        ("bare-nan", "classifier", "Large features overflow the softmax, and the reply holds a bare NaN."),
        ("three-decimals", "embedder", "Floats in a JSON reply are rounded to three decimals."),
    ],
    "Metadata": [
        ("grpc-datatype", "text", "Metadata on gRPC gives an input another datatype than on REST."),
        ("grpc-batch-axis", "embedder", "Metadata on gRPC gives the batch axis of the inputs as 1."),
        ("grpc-one-version", "classifier", "Metadata on gRPC lists only the latest version."),
        ("grpc-extensions", "classifier", "The server lists fewer extensions on gRPC than on REST."),
        ("grpc-runs-latest", "classifier", "On gRPC the latest version runs under the name of the one asked for."),
        ("rest-answers-as-latest", "classifier", "On REST the version in the path is checked and then ignored."),
        ("listed-version-missing", "classifier", "Metadata lists a version that is not served."),
        ("ready-names-first-model", "text", "A ready body names the first model, whichever was asked about."),
        ("config-dims", "classifier", "The configuration gives an input other sizes than the metadata."),
        ("index-hides-model", "text", "The repository index calls a served model unavailable."),
    ],
    "The specification": [
        ("default-drops-output", "text", "The last output is left out when none is named."),
        ("surplus-ignored", "classifier", "Elements beyond the count of the shape are ignored."),
        ("short-raw-padded", "classifier", "Raw gRPC data that is too short is padded with zeros."),
        ("float-parameter", "classifier", "A request with a float parameter is refused."),
        ("uint64-parameter", "classifier", "A gRPC request with a uint64 parameter is refused."),
        ("properties-not-utf8", "classifier", "A value of `properties` in gRPC metadata is not UTF-8."),
        ("naming-cancels-binary", "classifier", "Naming an output cancels `binary_data_output`."),
        ("nested-by-column", "classifier", "Nested JSON data is read column by column."),
        ("raw-in-model-order", "text", "Raw outputs are in the model's order, and their names in the request's."),
        ("raw-inputs-by-position", "embedder", "Raw inputs are taken in the model's order, not the request's."),
    ],
}

FAULTS = {name: Fault(area, model, text) for area, rows in _FAULTS_BY_AREA.items() for name, model, text in rows}

_ODDITIES = [
    ("noisy-floats", "classifier embedder ranker", "Floats differ in their low bits from call to call."),
    ("dropout", "embedder", "The model drops random features on each call, by design."),
    ("sampled-label", "classifier", "The label is drawn from the scores."),
    ("sampled-tokens", "tokens", "The tokens and their number are drawn at random."),
    ("refuses-values", "classifier embedder text", "Large numbers, unknown ids and odd strings are refused."),
    ("refuses-no-rows", "classifier text", "A batch with no rows is refused."),
    ("low-bits-by-batch", "classifier ranker", "The low bits of floats depend on the size of the batch."),
    ("softmax-over-rows", "classifier", "With max_batch_size 0, the softmax runs over the first axis."),
    ("sheds-with-429", "ranker", "More than two callers at once get 429 or RESOURCE_EXHAUSTED."),
    ("sheds-with-503", "ranker", "More than three callers at once get 503 or UNAVAILABLE."),
    ("refuses-compression", "classifier", "Compressed requests get 415, and replies are never compressed."),
    ("refuses-chunks", "classifier", "Chunked requests get 411."),
    ("closes-after-error", "classifier", "An error says Connection: close, and the connection is closed."),
    ("small-bodies", "embedder text", "Requests of over 32 KiB get 413 or RESOURCE_EXHAUSTED."),
    ("chunked-replies", "embedder", "Replies are chunked, and their header names are in lower case."),
    ("streams-out-of-order", "classifier tokens", "A stream answers independent requests out of order."),
    ("final-flag-on-token", "tokens", "The last token carries the final flag, and no empty response follows."),
    ("sometimes-no-tokens", "tokens", "One prompt in three has no tokens."),
    ("one-slot", "accumulator", "There is one slot, and further sequences wait in a backlog."),
    ("refuses-when-full", "accumulator", "There is one slot, and further sequences are refused with 503."),
    ("short-idle", "accumulator", "A sequence expires after a quarter of a second without a step."),
    ("state-from-id", "accumulator", "The model has a CORRID control, and its answers depend on the id."),
    ("integer-ids-only", "accumulator", "String ids are neither advertised nor taken."),
    ("clock-output", "classifier accumulator", "One output holds the time."),
    ("counter-output", "text ranker tokens", "One output counts the answers that the server has given."),
    ("seeded-by-request-id", "embedder", "The answer is seeded by the id of the request."),
    ("no-configuration", "classifier ranker accumulator tokens", "There is no configuration extension, or index."),
    ("no-binary", "text", "There is no binary tensor extension."),
    ("nested-replies", "embedder", "JSON replies nest their data."),
    ("outputs-reversed", "text", "Outputs come in reverse order."),
    ("invents-ids", "classifier", "A request without an id gets a new one."),
    ("honest-cache", "classifier embedder", "Answers are cached, and a parameter of the reply tells of a hit."),
    ("always-raw", "text", "Replies on gRPC are raw, even to typed requests."),
    ("empty-health", "classifier", "Health replies have no body."),
]

ODDITIES = {name: Oddity(tuple(models.split()), text) for name, models, text in _ODDITIES}
