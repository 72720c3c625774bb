---Returns the paths that follow a command, or nil if there are none. A space in one has a backslash before it.
---@param text string?
---@return string[]?
return function(text)
  local paths = nil
  for path in (text or ""):gsub("\\ ", "\1"):gmatch("%S+") do
    paths = vim.list_extend(paths or {}, { (path:gsub("\1", " ")) })
  end
  return paths
end
