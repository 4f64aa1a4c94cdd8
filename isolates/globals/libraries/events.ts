export { default } from 'events'
