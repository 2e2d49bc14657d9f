"""The database's schema. `docs/live.md` describes it, and a change needs a migration."""

from sqlalchemy import DDL, BigInteger, Column, Integer, LargeBinary, MetaData, Table, event

SCHEMA_VERSION = 2

metadata = MetaData()

# One row. A generation is the set of rows that one state encoded, and `building` is the one that a
# refresh is writing. The revision changes whenever the state does.
model = Table(
    "headstart_model",
    metadata,
    Column("schema_version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("building", BigInteger),
    Column("state", LargeBinary, nullable=False),
)

# The table has no primary key, and PostgreSQL publishes no update without a key or this.
REPLICATE_MODEL = DDL(f"ALTER TABLE {model.name} REPLICA IDENTITY FULL")
event.listen(model, "after_create", REPLICATE_MODEL.execute_if(dialect="postgresql"))

# Ids are UTF-8 bytes, which sort as Python's text does whatever the database's locale.
tasks = Table(
    "headstart_tasks",
    metadata,
    Column("name", LargeBinary, primary_key=True),
    Column("generation", BigInteger, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("observations", LargeBinary),
)

# The ledger of a model with groups: each task's messages, and their sums.
groups = Table(
    "headstart_groups",
    metadata,
    Column("name", LargeBinary, primary_key=True),
    Column("generation", BigInteger, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# The tasks that changed after a refresh had begun to copy them.
pending = Table("headstart_pending", metadata, Column("name", LargeBinary, primary_key=True))

# Hashes of the categories met since the prior was learned, so that each is announced only once.
levels = Table("headstart_levels", metadata, Column("digest", BigInteger, primary_key=True))
