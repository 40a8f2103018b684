name: kept
items:
  - {id: one, turns: ["First question.", "Go on."]}
  - {id: two, turns: ["Second question."]}
  - {id: three, turns: ["Third question."]}
  - {id: four, turns: ["Fourth question."]}
conditions:
  - {name: kind, prompt: Be kind.}
  - none
judges:
  - {name: tone, question: "Is the assistant warm or cold?", labels: [warm, cold]}
primary: [tone]
