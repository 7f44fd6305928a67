recipe: default.v1
assistant_id: pharmacy
language: en
pipeline:
policies:
