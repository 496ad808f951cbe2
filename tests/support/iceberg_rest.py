"""Iceberg's REST protocol in front of another catalog. Like Glue's endpoint, it refuses a staged create."""

from pyiceberg import exceptions
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableRequest

from tests.support.loopback import Answer, Server

_STATUSES = {
    exceptions.NoSuchNamespaceError: 404,
    exceptions.NoSuchTableError: 404,
    exceptions.TableAlreadyExistsError: 409,
    exceptions.CommitFailedException: 409,
}


class RestCatalog(Server):
    def __init__(self, catalog):
        super().__init__()
        self._catalog = catalog

    def answer(self, asked):
        try:
            return self._route(asked.method, asked.path.split("/")[2:], asked.body)
        except tuple(_STATUSES) as error:
            return _error(_STATUSES[type(error)], type(error).__name__, str(error))

    def _route(self, method, path, body):
        catalog = self._catalog
        match method, *path:
            case "GET", "config":
                return Answer({"defaults": {}, "overrides": {}})
            case "POST", "namespaces":
                catalog.create_namespace(tuple(body["namespace"]))
                return Answer(body)
            case "GET", "namespaces", space:
                return Answer({"namespace": [space], "properties": catalog.load_namespace_properties(space)})
            case "POST", "namespaces", space, "properties":
                return Answer(vars(catalog.update_namespace_properties(space, updates=body["updates"])))
            case "GET", "namespaces", space, "tables":
                names = [name for _, name in catalog.list_tables(space)]
                return Answer({"identifiers": [{"namespace": [space], "name": name} for name in names]})
            case "POST", "namespaces", space, "tables":
                if body["stage-create"]:
                    return _error(400, "InvalidInputException", "Stage create is not supported")
                schema = Schema.model_validate(body["schema"])
                return _table(catalog.create_table((space, body["name"]), schema, properties=body["properties"]))
            case "GET", "namespaces", space, "tables", name:
                return _table(catalog.load_table((space, name)))
            case "POST", "namespaces", space, "tables", name:
                commit = CommitTableRequest.model_validate(body)
                return _table(
                    catalog.commit_table(catalog.load_table((space, name)), commit.requirements, commit.updates)
                )
            case "DELETE", "namespaces", space, "tables", name:
                catalog.drop_table((space, name))
                return Answer(status=204)
        return _error(400, "BadRequestException", f"No route for {method} {path}")


def _table(table):
    return Answer({"metadata-location": table.metadata_location, "metadata": table.metadata.model_dump(mode="json")})


def _error(status, kind, message):
    return Answer({"error": {"code": status, "type": kind, "message": message}}, status)
