"""What `link` and `dedup` read: tables, their ids, and files of known answers."""
