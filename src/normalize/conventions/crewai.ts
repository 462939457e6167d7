import type { Convention } from '../convention.js';
import { text } from '../readers.js';

/** CrewAI, under OpenLLMetry or its own telemetry. */
export const crewAi: Convention = {
  detect: /^crewai\.(task\.description|human_feedback\.)/,
  read: {
    // A task's description is the question, which the prompt wraps in instructions.
    input: text('crewai.task.description'),
    // A flow pauses by raising this exception, but its span has only the name of the event.
    errorMessage: ({ attributes }) =>
      attributes.get('crewai.event_name') === 'flow_paused' ? 'HumanFeedbackPending' : undefined,
  },
};
