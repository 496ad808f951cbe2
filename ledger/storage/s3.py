"""S3 as a store. Calls go through s3fs, past its listing cache."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from s3fs import S3FileSystem

from ledger.errors import LedgerError, Refused, Unavailable
from ledger.model.limits import MIB
from ledger.storage.store import Listed, Store, sha256

ONE_PUT_BYTES = 256 * MIB  # S3 takes 5 GB at most, and a failure would send all of it again
PART_BYTES = 64 * MIB

# Replies that the same request would get again, whoever sent it.
_REJECTED_STATUSES = (405, 411, 413)
_REJECTED_CODES = ("EntityTooLarge", "InvalidArgument", "InvalidBucketName", "InvalidRequest", "KeyTooLongError")
_ADVICE = {
    "NoSuchBucket": "Create the bucket, or check its name.",
    "AccessDenied": "The credentials do not allow this; docs/operations.md has the policies.",
    "InvalidAccessKeyId": "The credentials are wrong: check the AWS_* settings.",
    "SignatureDoesNotMatch": "The credentials are wrong: check the AWS_* settings.",
    "ExpiredToken": "The credentials have expired.",
    "NoCredentialsError": "No credentials were found: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret.",
    "ParamValidationError": "That is not a valid bucket name.",
}


class _Answered(Exception):
    """The store gave the one error that the call expected."""


class S3Store(Store):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url = url.rstrip("/")
        self._bucket, _, prefix = self.url.partition("://")[2].partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        # An instance of our own: a shared one would keep the first caller's endpoint and credentials.
        self._fs = S3FileSystem(**{"use_listings_cache": False, "skip_instance_cache": True, **options})

    def read(self, key: str) -> bytes | None:
        with suppress(_Answered), self._failing("read", key, expect="NoSuchKey"):
            # With any concurrency, s3fs would first ask for the size.
            return bytes(self._fs.cat_file(f"{self._bucket}/{self._prefix}{key}", max_concurrency=1))
        return None

    def read_range(self, key: str, start: int, stop: int) -> bytes:
        with suppress(_Answered), self._failing("read", key, expect="NoSuchKey InvalidRange"):
            return bytes(self._fs.cat_file(f"{self._bucket}/{self._prefix}{key}", start=start, end=stop))
        return b""

    def create(self, key: str, data: bytes, digest: str) -> bool:
        # Not every store heeds the condition on an upload in parts. Asking first also saves sending them.
        if len(data) > ONE_PUT_BYTES and self._exists(key):
            return False
        with suppress(_Answered), self._failing("write", key, expect="412"):
            self._put(key, data, digest, IfNoneMatch="*")
            return True
        return False

    def overwrite(self, key: str, data: bytes, digest: str) -> None:
        with self._failing("write", key):
            self._put(key, data, digest)

    def delete(self, key: str) -> None:
        with self._failing("delete", key):
            self._fs.call_s3("delete_object", **self._address(key))

    def list(self, folder: str, after: str = "") -> list[Listed]:
        request = {"Bucket": self._bucket, "Prefix": self._prefix + (f"{folder}/" if folder else "")}
        if after:
            request["StartAfter"] = self._prefix + after
        found = []
        while True:
            with self._failing("list", folder):
                page = self._fs.call_s3("list_objects_v2", **request)
            found += [
                Listed(item["Key"].removeprefix(self._prefix), item["Size"], item["LastModified"])
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")  # a console's folder marker
            ]
            if not page["IsTruncated"]:
                return found
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _exists(self, key: str) -> bool:
        with suppress(_Answered), self._failing("read", key, expect="404"):
            self._fs.call_s3("head_object", **self._address(key))
            return True
        return False

    def _put(self, key: str, data: bytes, digest: str, **condition: str) -> None:
        if sha256(data) != digest:  # some stores, such as Ceph 16, ignore the checksum
            raise Unavailable(f"{key} was altered on its way to {self.url}.", transient=True)
        if len(data) > ONE_PUT_BYTES:
            self._put_in_parts(key, data, condition)
        else:
            self._fs.call_s3("put_object", **self._address(key), Body=bytes(data), **_checksum(digest), **condition)

    def _put_in_parts(self, key: str, data: bytes, condition: Mapping[str, str]) -> None:
        """Not by s3fs's `pipe_file`, which cannot give each part its checksum."""
        started = self._fs.call_s3("create_multipart_upload", **self._address(key), ChecksumAlgorithm="SHA256")
        upload = {**self._address(key), "UploadId": started["UploadId"]}
        parts = []
        try:
            for number, start in enumerate(range(0, len(data), PART_BYTES), start=1):
                body = data[start : start + PART_BYTES]
                part = {"PartNumber": number, **_checksum(sha256(body))}
                sent = self._fs.call_s3("upload_part", **upload, **part, Body=body)
                parts.append({**part, "ETag": sent["ETag"]})
            self._fs.call_s3("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts}, **condition)
        except BaseException:
            with suppress(Exception):  # parts that are left are billed, but the first error is the one to tell
                self._fs.call_s3("abort_multipart_upload", **upload)
            raise

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _failing(self, verb: str, key: str, expect: str = "") -> Iterator[None]:
        """s3fs maps errors unevenly, so go by the store's own reply. `expect` lists statuses or error codes."""
        try:
            yield
        except LedgerError:
            raise
        except Exception as error:
            reply = getattr(error.__cause__, "response", None) or getattr(error, "response", None) or {}
            status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
            code = reply.get("Error", {}).get("Code") or type(error).__name__
            if {str(status), code} & set(expect.split()):
                raise _Answered from None
            if status == 501:
                raise Refused(f"The store at {self.url} lacks conditional or checksummed writes (501).") from error
            message = f"Could not {verb} {key} in {self.url}: {code}: {str(error).rstrip('.')}. {_ADVICE.get(code, '')}"
            if status in _REJECTED_STATUSES or code in _REJECTED_CODES:
                raise Refused(message.strip()) from error
            raise Unavailable(message.strip(), transient=code not in _ADVICE and status != 403) from error


def _checksum(digest: str) -> dict[str, str]:
    return {"ChecksumSHA256": base64.b64encode(bytes.fromhex(digest)).decode()}
