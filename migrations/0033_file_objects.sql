-- What Jobdock has put into the object store, or is about to. A row is written before its object and deleted after
-- it, so there is no object that the database does not know.

create table jobdock.file_objects (
    workspace_id uuid not null,
    -- The object's key is PREFIX/workspace_id/id. Each try at storing a file has an id of its own.
    id uuid not null,
    state text not null constraint known_object_state check (state in ('writing', 'whole', 'abandoned', 'removed')),
    -- The file whose bytes it holds. Deleting the file clears this, which leaves the object to be removed.
    file_id uuid constraint only_whole_objects_are_files check (file_id is null or state = 'whole'),
    -- Of a multipart upload.
    upload_id text,
    -- When it is removed, unless it holds a file.
    remove_at timestamptz not null,
    primary key (workspace_id, id),
    unique (file_id, workspace_id),
    foreign key (file_id, workspace_id) references jobdock.files on delete set null (file_id)
);
create index unwanted_objects on jobdock.file_objects (remove_at) where file_id is null;
