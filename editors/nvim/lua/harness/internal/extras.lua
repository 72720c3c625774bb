-- Opens sessions with what setup() gives them: tools, and a system prompt.
local Daemon = require("harness.internal.daemon")
local config = require("harness.internal.config")
local tools = require("harness.internal.tools")

local M = {}

---Sends a request that opens a session, and sends it again without whatever the agent can't take.
---@param project harness.Project
---@param method string
---@param params table
---@param on_result fun(opened: table)
---@param on_error? fun(err: harness.Error)
function M.open(project, method, params, on_result, on_error)
  params = vim.tbl_extend("force", params, { tools = tools.offered() })
  if not params.resume and (config.options.system_prompt or "") ~= "" then -- a stored session has its own already
    params.systemPrompt, params.replaceSystemPrompt = config.options.system_prompt, config.options.replace_system_prompt
  end
  local news
  local function on_opened(opened)
    if news and next(config.options.tools or {}) then
      project.view:say(news)
    end
    on_result(opened)
  end
  local function attempt()
    project:request(method, params, on_opened, function(err)
      local field = err.message:match("^(%a+): ")
      local takes_none = field == "tools" and err.message:find("takes no MCP servers")
      if takes_none and not params.toolsOptional then -- they are kept for a later agent
        params.toolsOptional, news = true, "_This agent can't be given tools, so it works without yours._"
      elseif params.tools and takes_none then -- the daemon is of an earlier release
        params.tools, params.toolsOptional = nil, nil
      elseif params.tools and err.code == Daemon.BUSY then
        params.tools, news = nil, "_This conversation is still open with other tools. `:Harness fork` goes on with yours._"
      elseif params.systemPrompt and (field == "systemPrompt" or field == "replaceSystemPrompt") then
        params.systemPrompt, params.replaceSystemPrompt = nil, nil
        project.view:say("_This agent can't be given a system prompt, so this conversation is without yours._")
      else
        return on_error and on_error(err)
      end
      attempt()
      return true
    end)
  end
  attempt()
end

return M
