local config = require("harness.internal.config")

local M = {}

---Changes the settings. The plugin works without it.
---@param options? harness.Options
function M.setup(options)
  config.set(options or {})
end

---Sends a message in this folder's conversation.
---It calls back with an answer that fits a JSON Schema, or with why there is none.
---@param text string
---@param schema table|string the schema, or its file
---@param callback fun(failure: string?, value: any)
function M.ask_json(text, schema, callback)
  local project = require("harness.internal.dispatch").current_project()
  require("harness.internal.json_answer").ask(project, text, schema, nil, function(failure, json)
    callback(failure, json and vim.json.decode(json))
  end)
end

return M
