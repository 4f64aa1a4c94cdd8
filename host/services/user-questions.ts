import { Service, type Context } from '../../kernel/index.ts'
import { describePrincipal } from '../../policies/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { QuestionProvider, QuestionRequest, UserAnswers } from '../../sdk/contracts/user-questions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { callerOf, scopeOf } from './caller.ts'
import { parents } from './lineage.ts'
import { Registrations } from './registrations.ts'

/** Carries questions to whoever speaks for the user: a terminal, the web app or an editor. */
export class UserQuestions extends Service {
  private readonly providers = new Registrations<QuestionProvider>()

  constructor(ctx: Context) {
    super(ctx, 'userQuestions')
  }

  registerProvider(provider: QuestionProvider): Off {
    return this.providers.add(this.ctx, provider, 'userQuestions.registerProvider()')
  }

  async ask(request: QuestionRequest): Promise<UserAnswers> {
    request.signal?.throwIfAborted()
    const session = request.agent?.session ?? scopeOf(this.ctx)
    if (session && parents.has(session)) {
      throw new HarnessError('A subagent cannot ask the user. Put the question in your answer.', 'DELEGATED_CALLER')
    }
    const provider = this.providers.for(session).at(-1)?.item
    if (!provider) throw new HarnessError('Nobody is there to answer.', 'NO_PROVIDER')
    const { principal } = callerOf(this.ctx)
    return provider.ask({
      ...request,
      askedBy: principal.kind === 'builtin' ? undefined : describePrincipal(principal),
    })
  }
}
