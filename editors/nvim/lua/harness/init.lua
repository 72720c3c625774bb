local config = require("harness.internal.config")

local M = {}

---Changes the settings. The plugin works without it.
---@param options? harness.Options
function M.setup(options)
  config.set(options or {})
end

return M
