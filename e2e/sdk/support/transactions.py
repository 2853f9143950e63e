"""With each library, submits one job in a transaction that commits and one in a transaction that does not."""

import asyncio
import sys

import psycopg
from jobdock import sql
from psycopg.rows import dict_row
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

url, workspace, text = sys.argv[1:]
alchemy_url = url.replace("postgres:", "postgresql+psycopg:")


def submit_twice(library, connection):
    for end in (connection.commit, connection.rollback):
        sql.submit(connection, workspace, "report", {"text": text}, ref=f"{library} {end.__name__}")
        end()


async def submit_twice_async(library, connection):
    for end in (connection.commit, connection.rollback):
        await sql.submit_async(connection, workspace, "report", {"text": text}, ref=f"{library} {end.__name__}")
        await end()


async def main():
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await submit_twice_async("async psycopg", connection)
    async with AsyncSession(create_async_engine(alchemy_url)) as session:
        await submit_twice_async("async SQLAlchemy", session)


with psycopg.connect(url, row_factory=dict_row) as connection:
    submit_twice("psycopg", connection)
with Session(create_engine(alchemy_url)) as session:
    submit_twice("SQLAlchemy", session)
asyncio.run(main())
