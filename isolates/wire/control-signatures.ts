// For a guest that needs no more of the catalogue. The build puts the data in this module's place.
import { catalogue } from './catalogue.ts'

export const { control } = catalogue
