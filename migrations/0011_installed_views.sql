-- Replacing a view locks it, so an upgrade replaces only those whose file has changed.

create table jobdock.installed_views (
    file_name text primary key,
    checksum text not null
);
