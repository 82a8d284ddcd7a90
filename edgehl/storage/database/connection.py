"""Opens and checks the SQLite file, and provides one write connection and pooled readers."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edgehl.errors import EdgehlError
from edgehl.storage.database.migrations import APPLICATION_ID, MIGRATIONS, SMALL_TABLES

log = logging.getLogger(__name__)

PAGE_BYTES = 1024  # a commit writes whole pages, which are most of radio's write overhead
CACHE_KIB = 64  # per connection; the kernel caches the file too
MAX_IDLE_READERS = 2  # each holds up to 0.3 MB
FILE_MODE = 0o640  # SQLite's default is world-readable
# A long label ends on an overflow page, whose content SQLite cannot check. No label contains NUL.
FIRST_NUL_OF_LABEL = "instr(CAST(label AS BLOB), x'00')"


class CorruptionError(Exception):
    pass


class Database:
    """In WAL mode a reader never waits for the writer, however slow the disk.

    `recreate_directory` is called before a deleted database is restored, and may raise OSError or
    EdgehlError.
    """

    def __init__(self, path: Path, recreate_directory: Callable[[], None]) -> None:
        self.recovery_message: str | None = None
        self.error_message: str | None = None
        self.write_lock = threading.RLock()
        self._reopen_lock = threading.Lock()
        self._path = path
        self._corruption_marker = path.with_name(path.name + ".suspect")
        self._replacement_path = path.with_name(path.name + ".new")
        self._recreate_directory = recreate_directory
        self._is_closed = False
        self._has_recovered = False
        self.is_recovery_due = False  # a query found damage, which the next transaction repairs
        try:
            self._open_connections()
        except sqlite3.Error as error:
            raise EdgehlError(f"cannot open {path}: {error}") from None

    def fetch_rows(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """Read committed data. Takes no lock: concurrent callers use separate connections."""
        if self._is_closed:
            raise sqlite3.ProgrammingError(f"{self._path} is closed")
        pool = self._idle_readers
        with self._record_errors():
            try:
                connection = pool.pop()
            except IndexError:
                with self._reopen_lock:
                    pool, connection = self._idle_readers, self._open_reader()
            try:
                return connection.execute(sql, parameters).fetchall()
            finally:
                if pool is not self._idle_readers or len(pool) >= MAX_IDLE_READERS:
                    connection.close()
                else:
                    pool.append(connection)

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """The changes are durable when the block exits."""
        with self.write_lock:
            with self._record_errors():
                self._restore_if_deleted()
                self._recover_if_damaged()
                with self._writer:
                    self._writer.execute("BEGIN")
                    yield self._writer
            if self.error_message and not self._corruption_marker.exists():
                log.info("%s is writable again", self._path)
                self.error_message = None

    def repair_files(self) -> None:
        """Restore a deleted or damaged database now. A failure sets `error_message`."""
        if self.is_recovery_due or self._read_identity() != self._identity:
            with suppress(sqlite3.Error), self.begin_transaction():
                pass

    def close(self) -> None:
        self.repair_files()
        with self.write_lock:
            self._is_closed = True
            self._close_connections()

    def _open_connections(self) -> None:
        self._writer = self._open_writer()
        self._writer.execute("SELECT 1 FROM memo").fetchall()  # creates the write-ahead log
        self._idle_readers = [self._open_reader()]
        self._identity = self._read_identity()

    def _close_connections(self) -> None:
        pool, self._idle_readers = self._idle_readers, []
        with suppress(IndexError):
            while True:
                pool.pop().close()
        self._writer.close()

    def _read_identity(self) -> list[tuple[int, int]]:
        try:
            stats = self._path.stat(), Path(f"{self._path}-wal").stat()
        except OSError:
            return []
        return [(stat.st_dev, stat.st_ino) for stat in stats]

    def _restore_if_deleted(self) -> None:
        """SQLite keeps writing to an unlinked file, so its content is copied back to the path."""
        if self._is_closed or self._read_identity() == self._identity:
            return
        try:
            self._recreate_directory()
            with self._create_replacement() as replacement:
                self._writer.backup(replacement)
            with self._reopen_lock:
                self._close_connections()
                self._install_replacement()
                self._open_connections()
        except (OSError, EdgehlError) as error:
            raise sqlite3.OperationalError(
                f"it was deleted, and cannot be restored: {error}"
            ) from None
        self.recovery_message = f"{self._path} was deleted or replaced, and has been restored"
        log.warning("%s", self.recovery_message)

    def _recover_if_damaged(self) -> None:
        """Runs at most once per start, so that a failing disk is not filled with copies."""
        if self.is_recovery_due and not self._is_closed:
            self.is_recovery_due, self._has_recovered = False, True
            try:
                with self._reopen_lock:
                    self._recover_rows("a query failed", self._writer)
                    self._close_connections()
                    self._open_connections()
            except (OSError, EdgehlError) as error:
                raise sqlite3.OperationalError(f"it cannot be recovered: {error}") from None

    @contextmanager
    def _create_replacement(self) -> Iterator[sqlite3.Connection]:
        """`_replacement_path` exists only once it is complete."""
        path = self._path.with_name(self._path.name + ".tmp")
        for suffix in ("", "-wal", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        with closing(_open_connection(path)) as connection:
            yield connection
            connection.execute("PRAGMA journal_mode = DELETE")  # raises if a checkpoint fails
        path.rename(self._replacement_path)

    def _install_replacement(self) -> str:
        """Return the name to which the previous file, if any, was moved."""
        name = self._quarantine_files()
        self._replacement_path.rename(self._path)
        descriptor = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        return name

    @contextmanager
    def _record_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            message = f"{self._path.name}: {error}"
            if _is_corruption(error):
                message += "; its readable rows will be recovered"
                self.is_recovery_due = not self._has_recovered
                with suppress(OSError):
                    self._corruption_marker.touch()
            if message != self.error_message:
                log.error("%s", message)
            self.error_message = message
            raise

    def _open_reader(self) -> sqlite3.Connection:
        connection = _open_connection(self._path, create=False)
        connection.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        return connection

    def _open_writer(self) -> sqlite3.Connection:
        if self._replacement_path.exists():  # the previous start was interrupted
            self._install_replacement()
        if _get_file_size(self._path) == 0 and _get_file_size(Path(f"{self._path}-wal")):
            self._path.touch(FILE_MODE)
            self._recover_rows("it is empty", None)  # SQLite would delete the write-ahead log
        connection = _open_connection(self._path)
        try:
            try:
                _migrate_schema(connection, self._check_integrity(connection))
            except (CorruptionError, sqlite3.DatabaseError, UnicodeDecodeError) as error:
                # SQLITE_ERROR: the tables do not match the header's version.
                if isinstance(error, sqlite3.OperationalError) and not (
                    _is_corruption(error) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR
                ):
                    raise
                self._recover_rows(str(error), connection)  # before close() can checkpoint
                connection.close()
                connection = _open_connection(self._path)
                _migrate_schema(connection, len(MIGRATIONS))
        except BaseException:
            connection.close()
            raise
        with suppress(OSError):
            self._corruption_marker.unlink()
        return connection

    def _recover_rows(self, cause: str, damaged: sqlite3.Connection | None) -> None:
        from edgehl.storage.database.recovery import recover_rows

        is_log_intact = False
        with suppress(sqlite3.Error, UnicodeDecodeError):
            is_log_intact = damaged is not None and _is_table_intact(damaged, "notices")
        with self._create_replacement() as replacement:
            _migrate_schema(replacement, 0)
            recording_count, bookmark_count = recover_rows(self._path, replacement, is_log_intact)
        self.recovery_message = (
            f"the database was damaged ({cause}) and is set aside as {self._install_replacement()}"
            f"; recovered {recording_count} recordings and {bookmark_count} bookmarks"
        )
        log.error("%s", self.recovery_message)

    def _check_integrity(self, connection: sqlite3.Connection) -> int:
        """Return the schema version, or raise if the file cannot be used."""
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        is_ours = connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
        if is_ours and version > len(MIGRATIONS):
            raise EdgehlError(
                f"{self._path} is from a newer edgehl (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}): upgrade edgehl, or set another state_dir"
            )
        if not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            return 0
        if not is_ours:
            raise CorruptionError("its application_id is another program's")
        connection.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        for scope in ("1",) if self._corruption_marker.exists() else SMALL_TABLES:
            if not _is_table_intact(connection, scope):
                raise CorruptionError("it fails SQLite's integrity check")
        sql = f"SELECT 1 FROM bookmarks WHERE {FIRST_NUL_OF_LABEL}"
        if version == len(MIGRATIONS) and connection.execute(sql).fetchone():
            raise CorruptionError("part of a bookmark's label is zeroed")
        return version

    def _quarantine_files(self) -> str:
        candidates = (Path(f"{self._path}.damaged-{number}") for number in count(1))
        target = next(path for path in candidates if not path.exists())
        for suffix in ("-wal", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(f"{target}{suffix}")
        return target.name


def _open_connection(path: Path, create: bool = True) -> sqlite3.Connection:
    if create and not path.exists():
        path.touch(FILE_MODE)
    # unix-excl keeps the WAL index in memory. As a file it would be written back after every
    # commit, and could not be created on a full disk.
    # Path.as_uri() would import urllib.request and OpenSSL on Python 3.14: 7 MB.
    uri = f"file://{quote(bytes(path.absolute()))}?vfs=unix-excl&mode=rw"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def _migrate_schema(connection: sqlite3.Connection, version: int) -> None:
    # secure_delete zeroes freed pages, so that a recovery finds no deleted rows in them.
    connection.executescript(
        f"""PRAGMA page_size = {PAGE_BYTES}; PRAGMA cache_size = -{CACHE_KIB};
        PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
        PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 2000000;"""
    )
    for new_version, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(
            f"""BEGIN; {script} PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = {new_version}; COMMIT;"""
        )


def _is_table_intact(connection: sqlite3.Connection, scope: str) -> bool:
    """`scope` is a table name, or a maximum error count to check all tables."""
    return bool(connection.execute(f"PRAGMA quick_check({scope})").fetchone()[0] == "ok")


def _is_corruption(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_unreadable = str(error).startswith(("unsupported file format", "Could not decode to UTF-8"))
    return is_unreadable or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
