import type { Convention } from '../convention.js';
import { text } from '../readers.js';

/** CrewAI under OpenLLMetry. A task's description is the question, which the prompt wraps in instructions. */
export const crewAi: Convention = {
  detect: /^crewai\.task\.description$/,
  read: { input: text('crewai.task.description') },
};
