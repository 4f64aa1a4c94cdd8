# The web app's server. It is mounted once, apart from the rows that each workspace gets.
- insert:
    - { id: web-app, name: cordon:web, required: true }
