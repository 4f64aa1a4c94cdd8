# The web app. Its server is mounted once, apart from the rows that each workspace gets.
- insert:
    - { id: web-app, name: cordon:web, required: true }
    - { id: user-terminal, name: cordon:user-terminal }
