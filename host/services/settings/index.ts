import { join } from 'node:path'
import { Service, type Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { SettingsForm, SettingsProvider, SettingsSection } from '../../../sdk/contracts/settings.ts'
import { writePrivateFile } from '../../files/private-file.ts'
import { Registrations } from '../registrations.ts'
import { PluginFiles } from '../storage/plugin-files.ts'
import { checkSize, readSection, withSection } from './settings-file.ts'

/** What the user has set for each plugin, in a file for each. Whether a value is valid is decided in the plugin's cell. */
export class Settings extends Service implements SettingsProvider {
  readonly forms = new Registrations<SettingsForm>()
  private readonly files: PluginFiles

  constructor(ctx: Context, { home }: { home: string }) {
    super(ctx, 'settings')
    this.files = new PluginFiles(ctx, join(home, 'settings'))
  }

  readSection(namespace: string): SettingsSection | undefined {
    return readSection(this.file(), namespace)
  }

  async writeSection(namespace: string, section: SettingsSection, expected?: SettingsSection): Promise<boolean> {
    const file = this.file()
    const expectedText = JSON.stringify(expected)
    checkSize(JSON.stringify(section))
    return this.files.exclusively(`${file}.lock`, async () => {
      if (JSON.stringify(readSection(file, namespace)) !== expectedText) return false
      await writePrivateFile(file, withSection(file, namespace, section))
      return true
    })
  }

  offerForm(form: SettingsForm): Off {
    return this.forms.add(this.ctx, form, 'settings.offerForm()')
  }

  watchSections(notify: () => unknown): Off {
    return this.files.watch(this.ctx, this.file(), notify)
  }

  private file(): string {
    return `${this.files.placeOf(this.ctx)}.yml`
  }
}
