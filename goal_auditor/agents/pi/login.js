// The auditor's tools, for pi as the auditor's model. A call runs nothing here: it is put to the host as a question.
export default function (pi) {
  for (const { name, description, parameters } of JSON.parse(process.env.GOAL_AUDITOR_SANDBOX_TOOLS)) {
    pi.registerTool({
      name: `sandbox_${name}`,
      label: name,
      description,
      parameters,
      executionMode: "sequential",
      async execute(_id, args, _signal, _onUpdate, ctx) {
        const { text, isError, withImage } = JSON.parse(await ctx.ui.input(name, JSON.stringify(args ?? {})));
        if (isError) throw new Error(text);
        if (withImage && ctx.model?.input?.includes("image")) return { content: withImage, details: {} };
        return { content: [{ type: "text", text }], details: {} };
      },
    });
  }
}
