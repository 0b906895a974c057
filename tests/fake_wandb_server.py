"""A loopback server with the part of the W&B API that the SDK calls for pgbench."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "5ec2e7" + "0123456789" * 3 + "abcd"
PAGE_INFO = {"__typename": "PageInfo", "endCursor": None, "hasNextPage": False}
PROJECT = {"id": "p", "internalId": "p", "name": "pgbench", "entity": {"id": "e", "name": "lab"}}
TIMESTAMP = "2027-01-01T00:00:00"
MAX_NAME_LENGTH = 64


class RequestError(Exception):
    """Its arguments are the HTTP status and the message of an error response."""


def make_connection(nodes):
    """Return `nodes` as a GraphQL connection with one page."""
    edges = [{"node": node} for node in nodes]
    return {"totalCount": len(nodes), "pageInfo": PAGE_INFO, "edges": edges}


class FakeWandbServer(ThreadingHTTPServer):
    """Stores runs, files and artifacts in memory.

    `faults` maps a regular expression to an HTTP status or to "hang". It is searched for in each
    request's method, path and GraphQL operation name, such as "POST /graphql UpsertBucket".
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.deleted_run_ids = defaultdict(dict), set()
        self.histories, self.summaries, self.exit_codes = defaultdict(dict), {}, {}
        self.artifacts, self.committed_artifacts, self.files = [], [], {}
        self.faults, self.proxied_requests = {}, []
        self.lock, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def environment(self):
        """The server is also the proxy, so it records and rejects requests for any other host."""
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), self.url) | {"NO_PROXY": "127.0.0.1"}
        proxies |= {name.lower(): value for name, value in proxies.items()}
        return proxies | {
            "WANDB_BASE_URL": self.url,
            "WANDB_API_KEY": API_KEY,
            "WANDB_ERROR_REPORTING": "false",
        }

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Ignore broken connections, because tests kill clients."""

    def get_history(self, run_id, metric):
        return [row[metric] for _, row in sorted(self.histories[run_id].items())]

    def get_config(self, run_id):
        config = json.loads(self.runs[run_id]["config"])
        return {key: item["value"] for key, item in config.items()}

    def get_run_names(self):
        return sorted(run["displayName"] for run in self.runs.values())

    def delete_run(self, run_id):
        """Delete a run. As on the service, its id can never be used again."""
        del self.runs[run_id]
        self.deleted_run_ids.add(run_id)

    def append_to_stream(self, run_id, request):
        """Apply one `file_stream` request."""
        streams = request.get("files", {})
        if history := streams.get("wandb-history.jsonl"):
            rows = map(json.loads, history["content"])
            self.histories[run_id].update(enumerate(rows, history["offset"]))
        if summary := streams.get("wandb-summary.json"):
            self.summaries[run_id] = json.loads(summary["content"][-1])
        if request.get("complete"):
            self.exit_codes[run_id] = request["exitcode"]

    def execute_graphql(self, operation, variables):
        """Return the `data` of the response to the GraphQL `operation`."""
        artifact_id = variables.get("artifactID") or variables.get("id")
        match operation:
            case "UpsertBucket":
                return {"upsertBucket": {"bucket": self._upsert_run(variables), "inserted": True}}
            case "RunResumeStatus":
                return {"model": PROJECT | {"bucket": self._get_resume_status(variables["name"])}}
            case "CreateRunFiles":
                run_id = variables["run"]
                files = [
                    {"name": name, "uploadUrl": self._get_file_url(run_id, name)}
                    for name in variables["files"]
                ]
                return {"createRunFiles": {"runID": run_id, "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                return {"createArtifact": {"artifact": self._create_artifact(variables["input"])}}
            case "CreateArtifactManifest":
                file = {"id": artifact_id} | self._get_upload_target(artifact_id, "manifest")
                manifest = {"id": artifact_id, "file": file}
                return {"createArtifactManifest": {"artifactManifest": manifest}}
            case "CreateArtifactFiles":
                files = [
                    {"artifact": {"id": file["artifactID"]}}
                    | self._get_upload_target(file["artifactID"], file["name"])
                    for file in variables["input"]["artifactFiles"]
                ]
                return {"createArtifactFiles": {"files": make_connection(files)}}
            case "CommitArtifact":
                self.committed_artifacts.append(self.artifacts[int(artifact_id)])
                return {"commitArtifact": {"artifact": {"id": artifact_id, "digest": "d"}}}
            case "ArtifactTypeArtifactCollections":
                collections = {
                    artifact["artifactCollectionName"]: self._describe_collection(artifact)
                    for artifact in self.committed_artifacts
                    if artifact["artifactTypeName"] == variables["type"]
                }
                connection = make_connection(list(collections.values()))
                return {"project": {"artifactType": {"artifactCollections": connection}}}
            case "ProjectArtifacts":
                versions = self._get_versions(variables["collection"])
                connection = make_connection(list(map(self._describe_artifact, versions)))
                for index, edge in enumerate(connection["edges"]):
                    edge["version"] = f"v{index}"
                collection = {"__typename": "ArtifactSequence", "artifacts": connection}
                return {"project": {"artifactType": {"artifactCollection": collection}}}
            case "ArtifactMembershipByName":
                artifact = self._resolve_alias(*variables["name"].split(":"))
                membership = self._describe_membership(artifact)
                return {"project": {"artifactCollectionMembership": membership}}
            case "ArtifactType":
                return {"project": {"artifact": None}}
            case "ArtifactByID":
                return {"artifact": self._describe_artifact(self.artifacts[int(artifact_id)])}
            case "FetchArtifactManifest":
                file = {"directUrl": self._get_file_url(artifact_id, "manifest")}
                return {"artifact": {"currentManifest": {"file": file}}}
            case "GetArtifactMembershipFileUrls":
                artifact = self._resolve_alias(variables["collection"], variables["alias"])
                url = self._get_file_url(artifact["id"], "summary.json")
                file = {"__typename": "File", "name": "summary.json", "directUrl": url}
                collection = {
                    "__typename": "ArtifactSequence",
                    "artifactMembership": {"files": make_connection([file])},
                }
                return {"project": {"artifactCollection": collection}}
        viewer = {"id": "u", "entity": "lab", "username": "ada", "flags": "{}"}
        return {"viewer": viewer | {"teams": make_connection([])}, "serverInfo": {"features": []}}

    def _upsert_run(self, variables):
        run_id = variables.get("name") or variables["id"]
        if run_id in self.deleted_run_ids:
            raise RequestError(
                409, f"run {run_id} was previously created and deleted; try a new run id"
            )
        fields = {key: value for key, value in variables.items() if value is not None}
        names = [
            fields.get("displayName", ""),
            fields.get("groupName", ""),
            *fields.get("tags", []),
        ]
        if max(map(len, names)) > MAX_NAME_LENGTH:
            raise RequestError(400, f"names are limited to {MAX_NAME_LENGTH} characters")
        self.runs[run_id] |= fields
        return {
            "id": run_id,
            "name": run_id,
            "project": PROJECT | {"name": self.runs[run_id]["project"]},
            "config": "{}",
            "historyLineCount": len(self.histories[run_id]),
        }

    def _get_resume_status(self, run_id):
        if run_id not in self.runs:
            return None
        history = self.histories[run_id]
        return {
            "id": run_id,
            "name": run_id,
            "historyTail": json.dumps([json.dumps(history[max(history)])] if history else []),
            "historyLineCount": len(history),
            "summaryMetrics": json.dumps(self.summaries.get(run_id, {})),
            "config": self.runs[run_id].get("config", "{}"),
            "wandbConfig": '{"t": {}}',
            "eventsTail": "[]",
            "eventsLineCount": 0,
            "logLineCount": 0,
        }

    def _get_file_url(self, owner_id, name):
        return f"{self.url}/stored/{owner_id}/{name}"

    def _get_upload_target(self, owner_id, name):
        return {"uploadUrl": self._get_file_url(owner_id, name), "uploadHeaders": []}

    def _create_artifact(self, artifact):
        """As on the service, known content creates no version and leaves `latest` unchanged."""
        for version in self._get_versions(artifact["artifactCollectionName"]):
            if version["digest"] == artifact["digest"]:
                return {"id": version["id"], "state": "COMMITTED", "artifactSequence": {}}
        artifact_id = str(len(self.artifacts))
        self.artifacts.append(artifact | {"id": artifact_id})
        return {"id": artifact_id, "state": "PENDING", "artifactSequence": {}}

    def _get_versions(self, collection_name):
        return [
            artifact
            for artifact in self.committed_artifacts
            if artifact["artifactCollectionName"] == collection_name
        ]

    def _resolve_alias(self, collection_name, alias):
        return self._get_versions(collection_name)[-1 if alias == "latest" else int(alias[1:])]

    def _get_version_fields(self, artifact):
        index = self._get_versions(artifact["artifactCollectionName"]).index(artifact)
        return {"id": artifact["id"], "versionIndex": index, "createdAt": TIMESTAMP, "aliases": []}

    def _describe_collection(self, artifact):
        return {
            "__typename": "ArtifactSequence",
            "id": "c",
            "name": artifact["artifactCollectionName"],
            "project": PROJECT,
            "type": {"name": artifact["artifactTypeName"]},
            "tags": make_connection([]),
            "description": None,
            "createdAt": TIMESTAMP,
            "updatedAt": TIMESTAMP,
        }

    def _describe_artifact(self, artifact):
        return {
            "__typename": "Artifact",
            **self._get_version_fields(artifact),
            **dict.fromkeys(["description", "historyStep", "commitHash", "updatedAt"]),
            "artifactSequence": self._describe_collection(artifact),
            "artifactType": {"name": artifact["artifactTypeName"]},
            "metadata": artifact.get("metadata"),
            "digest": artifact["digest"],
            "state": "COMMITTED",
            "ttlDurationSeconds": -2,
            "ttlIsInherited": False,
            "tags": [],
            "size": 1,
            "fileCount": 1,
        }

    def _describe_membership(self, artifact):
        return {
            "__typename": "ArtifactCollectionMembership",
            **self._get_version_fields(artifact),
            "artifactCollection": self._describe_collection(artifact),
            "artifact": self._describe_artifact(artifact),
        }


class RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        """Print no access log."""

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        try:
            status, response = 200, self._route_request(body)
        except RequestError as error:
            status, message = error.args
            response = {"errors": [{"message": message}]}
        content = response if isinstance(response, bytes) else json.dumps(response).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_CONNECT = handle_request

    def _route_request(self, body):
        server, path = self.server, self.path
        if not path.startswith("/"):
            server.proxied_requests.append(path)
            raise RequestError(403, "the proxy forwards nothing")
        if path == "/graphql":
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
            self._inject_faults(operation)
            with server.lock:
                return {"data": server.execute_graphql(operation, request.get("variables") or {})}
        self._inject_faults()
        if path.endswith("/file_stream"):
            with server.lock:
                server.append_to_stream(path.split("/")[-2], json.loads(body))
            return {}
        if path.startswith("/artifactsV2/"):
            *_, artifact_id, _, name = path.split("/")
            path = f"/stored/{artifact_id}/{name}"
        if self.command == "PUT":
            server.files[path] = body
        if path not in server.files:
            raise RequestError(404, "file not found")
        return server.files[path]

    def _inject_faults(self, operation=""):
        for pattern, fault in list(self.server.faults.items()):
            if re.search(pattern, f"{self.command} {self.path} {operation}"):
                if fault == "hang":
                    self.server.closed.wait()
                    raise RequestError(503, "the server is closed")
                raise RequestError(fault, "injected fault")
